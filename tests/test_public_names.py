"""Every public name is documented in full, and every function takes its keywords alike."""

import inspect
import re
from dataclasses import is_dataclass
from importlib import import_module

import numpy as np
import pytest

import fieldwise as fw

PUBLIC = {name: getattr(fw, name) for name in fw.__all__}
for module in [member for member in PUBLIC.values() if inspect.ismodule(member)]:
    PUBLIC |= {f"{module.__name__}.{name}": getattr(module, name) for name in module.__all__}
FUNCTIONS = {name: member for name, member in PUBLIC.items() if inspect.isfunction(member)}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_documents_every_parameter_its_result_and_an_example(name):
    text, signature = inspect.getdoc(FUNCTIONS[name]), inspect.signature(FUNCTIONS[name])
    entries = re.search(r"Parameters\n-+\n(.*?)\n\n\w+\n-", text, re.DOTALL)[1]
    documented = {word for line in re.findall(r"(?m)^(\S.*?)(?: :|$)", entries) for word in re.findall(r"\w+", line)}
    assert documented == set(signature.parameters)
    assert "Returns\n---" in text or signature.return_annotation is None
    assert "Examples\n---" in text and "as for `" not in text


@pytest.mark.parametrize("name", FUNCTIONS)
def test_what_a_function_returns_is_exported(name):
    returned = inspect.signature(FUNCTIONS[name]).return_annotation
    assert not is_dataclass(returned) or returned in PUBLIC.values()


def test_every_error_is_exported_and_is_also_a_built_in_one():
    for error in fw.FieldwiseError.__subclasses__():
        assert PUBLIC[error.__name__] is error
        assert error.__bases__[1].__module__ == "builtins"


def test_an_application_is_one_module_under_both_its_names():
    for name in import_module("fieldwise.apps").__all__:
        assert import_module(f"fieldwise.{name}") is import_module(f"fieldwise.apps.{name}") is PUBLIC[name]


def test_a_misspelt_keyword_is_refused():
    for keyword in ("nodatta", "overwrite"):
        with pytest.raises(TypeError, match=f"denoise.*{keyword}"):
            fw.denoise(np.ones((8, 8)), **{keyword: 1})
