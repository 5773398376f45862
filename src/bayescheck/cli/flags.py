"""The commands and their flags."""

from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from bayescheck.core.errors import InputError

TABLE_OPTIONS = (
    "sheet",
    "decimal",
    "dates",
    "timezone",
    "encoding",
    "delimiter",
    "header_row",
    "missing",
    "where",
)
RUN_HELP = "a folder written by --out"
FILE_HELP = "CSV, TSV, xlsx or Parquet; - for standard input"


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def joined(words: Sequence[str]) -> list[str]:
    """An expression that begins with a minus would be taken for a flag, unless `=` joins it."""
    result: list[str] = []
    for word in words:
        if result[-1:] in (["--estimate"], ["--ask"]) and not word.startswith("--"):
            word = f"{result.pop()}={word}"
        result.append(word)
    return result


class Version(Action):
    def __call__(self, parser: ArgumentParser, *_: Any) -> NoReturn:
        from importlib.metadata import version

        print(f"bayescheck {version('bayescheck')}")
        parser.exit()


class Conjunction(Action):
    """A condition that is given twice must hold both times."""

    def __call__(self, _: ArgumentParser, namespace: Namespace, text: Any, *__: Any) -> None:
        earlier = getattr(namespace, self.dest)
        setattr(namespace, self.dest, text if earlier is None else f"({earlier}) and ({text})")


def build_parser() -> Parser:
    parser = Parser(
        prog="bayescheck",
        description="Bayesian analyses that check their own answers.",
        epilog="Exit status: 0 verified or converged, 1 inconclusive or mismatch, 2 bad input, "
        "3 a fault in bayescheck.",
    )
    parser.add_argument("--version", action=Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, handler: str, purpose: str) -> Parser:
        added = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        added.set_defaults(handler=handler, command=name)
        return added

    _rate(command("rate", "fits:rate", "an event rate, from waits, times, counts or totals"))
    _proportion(command("proportion", "fits:proportion", "a proportion, from a table or totals"))
    _regress(command("regress", "fits:regress", "a regression, by formula"))
    _run(command("run", "fits:run", "your own model, in PyMC or JAGS"))
    report = command("report", "fits:report", "show a saved run, and write its report again")
    report.add_argument("run", metavar="RUN", type=Path, help=RUN_HELP)
    _ask(report.add_argument)
    add_output_flags(report, "write the run here instead")
    _predict(command("predict", "workflows:predict", "predictions for new rows, from a saved run"))
    _means(command("means", "workflows:means", "a regression's marginal means, and contrasts"))
    _compare(
        command("compare", "workflows:compare", "which run predicts best, or has the evidence")
    )
    priors = command("priors", "workflows:priors", "what a run's priors expect, and if they matter")
    priors.add_argument("run", metavar="RUN", type=Path, help=RUN_HELP)
    _model_again(priors.add_argument)
    add_table_output_flags(priors)
    _calibrate(command("calibrate", "workflows:calibrate", "test a run's method on simulated data"))
    return parser


def _rate(parser: Parser) -> None:
    parser.add_argument("file", metavar="FILE", nargs="?", help=FILE_HELP)
    add = parser.add_argument_group("the data, in one of four forms").add_argument
    add("--waits", metavar="COL", help="times to an event, or between events")
    _censoring(add)
    add("--success", metavar="LEVEL", help="the level of the event column that means yes")
    add("--times", metavar="COL", help="when each event happened")
    add("--from", metavar="T", dest="start_time", help="when watching began")
    add("--until", metavar="T", help="when watching ended")
    add("--counts", metavar="COL", help="events in each row")
    add("--exposure", metavar="COL", help="each row's time at risk")
    add("--events", metavar="N", type=float, help="the total of events")
    add("--total-time", metavar="T", type=float, help="the total time at risk")
    add = parser.add_argument_group("the model").add_argument
    add("--unit", help="the unit that the data's times are in, such as minutes")
    add("--per", metavar="UNIT", help="the unit of the rate and its prior, such as hour")
    add("--prior", metavar="DIST", help='such as "gamma(shape=4, rate=3)"')
    add("--family", choices=("exponential", "weibull"), default="exponential", help="of waits")
    add("--shape-prior", metavar="DIST", help='weibull: such as "gamma(mean=2, sd=1)"')
    _groups(parser)
    add_fit_flags(parser)


def _censoring(add: Callable[..., object]) -> None:
    add("--event", metavar="COL", help="yes where the wait ended in an event")
    add("--censored", metavar="COL", help="yes where the wait was cut short")
    add("--upper", metavar="COL", help="the end of the event's interval; empty if still running")
    add("--entry", metavar="COL", help="the age at which each began to be watched")


def _proportion(parser: Parser) -> None:
    parser.add_argument("file", metavar="FILE", nargs="?", help=FILE_HELP)
    add = parser.add_argument_group("the data and the prior").add_argument
    add("--outcome", metavar="COL", help="yes or no; with --trials, the count of successes")
    add("--trials", metavar="COL", help="trials in each row")
    add("--success", metavar="LEVEL", help="the level that counts as a success")
    add("--successes", metavar="N", type=float, help="the total of successes")
    add("--out-of", metavar="N", type=float, help="the total of trials")
    add("--prior", metavar="DIST", help='such as "beta(5, 5)"; flat by default')
    _groups(parser)
    add_fit_flags(parser)


def _regress(parser: Parser) -> None:
    parser.add_argument("file", metavar="FILE", help=FILE_HELP)
    parser.add_argument("formula", metavar="FORMULA", help='such as "y ~ x + (1 + x | g)"')
    add = parser.add_argument_group("the model").add_argument
    add(
        "--family",
        default="normal",
        help="normal (default), student, logistic or binomial, ordinal, poisson, negbinomial, "
        "gamma, beta, exponential, weibull, lognormal",
    )
    add("--link", help="binomial, ordinal, beta: logit (default), probit or cloglog")
    add("--trials", metavar="COL", help="binomial: trials in each row")
    add("--success", metavar="LEVEL", help="the level that counts as a success, or as an event")
    add("--order", metavar="A,B,C", help="ordinal: the levels, from lowest to highest")
    add("--zero-inflated", action="store_true", help="counts: allow for surplus zeros")
    add("--weights", metavar="COL", help="how many observations each row stands for")
    add("--exposure", metavar="COL", help="counts: each row's time at risk")
    add("--known-sd", metavar="COL", help="normal: each row's known standard deviation")
    add(
        "--prior",
        metavar="NAME=DIST",
        action="append",
        default=[],
        help="NAME is a term, Intercept, coefficients, a parameter of the family such as sigma, "
        "sd(g), sd(x|g) or cor(g); repeatable",
    )
    _censoring(parser.add_argument_group("times to an event").add_argument)
    add_fit_flags(parser)


def _run(parser: Parser) -> None:
    parser.add_argument("model", metavar="MODEL", type=Path, help=".py, .jags, .bug or .txt")
    add = parser.add_argument_group("the model").add_argument
    add("--data", metavar="FILE", help="JSON, an R dump or a table")
    add("--inits", metavar="FILE", help="JAGS: initial values")
    add("--monitor", metavar="A,B", help="the variables to report")
    add_fit_flags(parser)


def _predict(parser: Parser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN", type=Path, help=RUN_HELP)
    add("file", metavar="FILE", nargs="?", help=f"the new rows: {FILE_HELP}")
    add("--within", metavar="T", type=float, nargs="+", help="a rate: periods, in the rate's unit")
    add("--out-of", metavar="N", type=float, nargs="+", help="a proportion: numbers of trials")
    add("--population", action="store_true", help="for a typical group, whose effects are all 0")
    add("--times", metavar="T", type=float, nargs="+", help="survival: ages to survive to")
    add("--quantiles", metavar="P", type=float, nargs="+", help="of life; default 0.5 0.1")
    add("--level", metavar="P", type=float, help="of intervals; by default the run's")
    add("--draws", metavar="N", type=int, help="give so many draws a row, and not their summaries")
    _model_again(add)
    add_table_output_flags(parser)
    add_table_flags(parser)


def _means(parser: Parser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN", type=Path, help=RUN_HELP)
    add("factor", metavar="FACTOR", help="a predictor; of a number, the average slope is given")
    add("--by", metavar="FACTOR", help="within each level of another")
    purpose = "hold a predictor at a value, or at several such as dose=1,2,4; repeatable"
    add("--at", metavar="NAME=VALUE", action="append", default=[], help=purpose)
    add_table_output_flags(parser)


def _compare(parser: Parser) -> None:
    add = parser.add_argument
    add("runs", metavar="RUN", type=Path, nargs="+", help=RUN_HELP)
    add("--bayes-factor", action="store_true", help="by the evidence, and not by leave-one-out")
    _model_again(add)
    add_table_output_flags(parser)


def _model_again(add: Callable[..., object]) -> None:
    purpose = "the Python file of a PyMC model's run; one for each such run, in their order"
    add("--model", metavar="FILE", type=Path, action="append", default=[], help=purpose)
    add("--data", metavar="FILE", help="the data that it was fitted to, if it took any")


def _calibrate(parser: Parser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN", type=Path, help=RUN_HELP)
    add("--simulations", metavar="N", type=int, default=200, help="data sets to fit; default 200")
    add("--seed", metavar="N", type=int, help="by default the run's")
    _scheduler(add)
    _model_again(add)
    add_table_output_flags(parser)


def _groups(parser: Parser) -> None:
    add = parser.add_argument_group("many groups").add_argument
    add("--by", metavar="COL", help="fit each group of rows apart, and compare them")
    add("--csv", action="store_true", help="print the table of groups as CSV")
    _scheduler(add)


def _scheduler(add: Callable[..., object]) -> None:
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster, not the local cores")


def _ask(add: Callable[..., object]) -> None:
    purpose = 'the probability of a statement, such as "rate > 1.5"; may be repeated'
    add("--ask", metavar="TEXT", action="append", default=[], help=purpose)
    purpose = 'a function of the parameters, such as "-Intercept / dose"; may be repeated'
    add("--estimate", metavar="TEXT", action="append", default=[], help=purpose)


def add_fit_flags(parser: Parser) -> None:
    _ask(parser.add_argument)
    add = parser.add_argument_group("sampling").add_argument
    add("--sampler", default="auto", help="auto (default), nuts, gibbs or metropolis")
    add("--chains", metavar="N", type=int, default=4, help="default 4")
    add("--draws", metavar="N", type=int, help="kept per chain; by default as many as are needed")
    add("--warmup", metavar="N", type=int, help="burn-in iterations per chain")
    add("--thin", metavar="N", type=int, default=1, help="keep one iteration in N")
    add("--seed", metavar="N", type=int, help="by default a new one, which is printed")
    add("--level", metavar="P", type=float, default=0.95, help="of intervals; default 0.95")
    add("--target-accept", metavar="P", type=float, help="NUTS: raise it against divergences")
    add("--proposal", help="Metropolis: independence, random-walk or hamiltonian")
    add = parser.add_argument_group("the random walk").add_argument
    add("--start", metavar="NAME=X", action="append", type=_setting, help="a starting value")
    add(
        "--jump",
        metavar="[NAME=]SD",
        action="append",
        type=_setting,
        help="the jump's sd, for all parameters or for each; by default tuned",
    )
    add("--one-at-a-time", action="store_true", help="update each parameter in turn")
    add_output_flags(parser, "write report.html, summary.json and posterior.nc here")
    add_table_flags(parser)


def add_output_flags(parser: Parser, out_help: str) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print the summary as JSON, and nothing else")
    add("--out", metavar="DIR", type=Path, help=out_help)


def add_table_output_flags(parser: Parser) -> None:
    parser.add_argument("--csv", action="store_true", help="print the whole table as CSV")
    add_output_flags(parser, "write report.html, summary.json and table.csv here")


def add_table_flags(parser: Parser) -> None:
    add = parser.add_argument_group("the rows to use").add_argument
    add("--missing", metavar="TEXT", action="append", help="a code for no value; may be repeated")
    add("--where", metavar="CONDITION", action=Conjunction, help='such as "age >= 18"')
    add = parser.add_argument_group("where a file is ambiguous").add_argument
    add("--sheet", metavar="NAME", help="the workbook's sheet")
    add("--decimal", metavar="MARK", help="point or comma")
    add("--dates", metavar="ORDER", help="dmy, mdy or ymd")
    add("--timezone", metavar="ZONE", help="of times without an offset, such as Europe/Paris")
    add("--encoding", metavar="NAME", help="such as cp1251")
    add("--delimiter", metavar="CHAR", help="a character, tab or space")
    add("--header-row", metavar="N", type=int, help="the row that names the columns")


def table_options(arguments: Namespace) -> dict[str, Any]:
    """The table flags that were given, as keywords of `read_table`."""
    given = {name: getattr(arguments, name) for name in TABLE_OPTIONS}
    return {name: value for name, value in given.items() if value is not None}


def _setting(text: str) -> tuple[str, float]:
    name, _, value = text.rpartition("=")
    try:
        return name.strip(), float(value)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not NAME=NUMBER") from None
