"""An unknown keyword is an InputError, which suggests the nearest name, and not a TypeError."""

import inspect
import pickle
import re
import subprocess
import sys

import pytest

import estimand as es
from estimand.core.keywords import checks_keywords
from estimand.core.result import ResultBase


def is_called_by_users(public):
    """Results and errors are made by the library, and a base class has no constructor."""
    if inspect.isclass(public):
        is_made_for_users = issubclass(public, ResultBase | Exception)
        return not is_made_for_users and bool(inspect.signature(public).parameters)
    return callable(public)


def public_callables():
    for module in (es, es.risk, es.submodels):
        for name in module.__all__:
            if not is_called_by_users(public := getattr(module, name)):
                continue
            yield f"{module.__name__}.{name}", public
            for method, constructor in inspect.getmembers(public, inspect.ismethod):
                if not method.startswith("_"):  # a class method, such as Sample.from_intervals
                    yield f"{module.__name__}.{name}.{method}", constructor


PUBLIC = dict(public_callables())
each_public = pytest.mark.parametrize("public", PUBLIC.values(), ids=PUBLIC)


@each_public
def test_an_unknown_keyword_is_refused(public):
    with pytest.raises(es.InputError, match="'no_such_keyword'"):
        public(no_such_keyword=1)


@each_public
def test_a_misspelt_keyword_is_corrected(public):
    for name, parameter in inspect.signature(public).parameters.items():
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            with pytest.raises(es.InputError, match=f"did you mean '{name}'"):
                public(**{f"{name}_": 1})


@each_public
def test_it_can_still_be_pickled(public):
    assert pickle.loads(pickle.dumps(public)) == public


@pytest.mark.parametrize(
    ("public", "misspelt", "meant"),
    [
        (es.read_sample, "censord", "censored"),
        (es.regress, "entyr", "entry"),
        (es.regress_average, "clusters", "cluster"),
        (es.large_sample, "worker", "workers"),
        (es.submodels.efficiency, "alpah", "alpha"),
        (es.submodels.curves, "kapa", "kappa"),
    ],
)
def test_an_option_that_is_passed_on_is_corrected_too(public, misspelt, meant):
    with pytest.raises(es.InputError, match=re.escape(f"(did you mean '{meant}'?)")):
        public(**{misspelt: 1})


def test_the_function_keeps_its_signature_and_its_own_type_errors():
    def add(a, *, b=1):
        """The sum."""
        return a + b

    checked = checks_keywords(add)
    assert (inspect.signature(checked), checked.__doc__) == (inspect.signature(add), "The sum.")
    assert (checked(2), checked(a=2, b=3)) == (3, 5)
    with pytest.raises(TypeError, match="unsupported operand"):
        checked(2, b=None)
    with pytest.raises(TypeError, match="unexpected keyword"):
        checks_keywords(lambda a: add(a, c=1))(a=1)


def test_a_function_that_takes_any_keyword_must_list_them():
    with pytest.raises(TypeError, match="passes_on"):
        checks_keywords(lambda **options: None)


def test_the_decorator_imports_nothing_heavy():
    code = "import sys, estimand.core.keywords; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
