"""Holds the package's functions to their jaxtyping annotations while the tests run.

jaxtyping's own import hook would wrap every function, refuse NumPy arrays where JAX takes them,
and preempt our own messages about a wrong shape. So this checks arrays alone, after each call.
"""

import ast
import functools
import importlib.machinery
import inspect
import sys
import types
import typing

import jaxtyping

_UNIONS = (typing.Union, types.UnionType)
# By annotation. Each is noted once, and the test goes on, so that one run shows them all.
_misfits, _reported = {}, set()


def checked(function):
    """The function, noting any call that returns and has not had the annotated shapes."""
    wanted = {name: x for name, x in function.__annotations__.items() if _has_arrays(x)}
    if not wanted:
        return function
    parameters = inspect.signature(function).parameters.values()
    positional = [x.name for x in parameters if x.kind <= x.POSITIONAL_OR_KEYWORD]
    seen = set()

    @functools.wraps(function)
    def checking(*arguments, **options):
        result = function(*arguments, **options)
        values = dict(zip(positional, arguments, strict=False)) | options | {"return": result}
        shapes = {name: _shape(values.get(name)) for name in wanted}
        # Inner loops repeat their shapes, and jaxtyping is slow.
        if (key := tuple(shapes.values())) in seen:
            return result
        seen.add(key)
        with jaxtyping.jaxtyped("context"):
            for name, annotation in wanted.items():
                if not _fits(values.get(name), annotation):
                    where = f"{name} of {function.__module__}.{function.__qualname__}"
                    _misfits.setdefault(where, f"{where} is no {annotation}: {shapes}")
        return result

    return checking


def new_misfits():
    new = [text for where, text in _misfits.items() if where not in _reported]
    _reported.update(_misfits)
    return new


def _is_array(annotation):
    return isinstance(annotation, type) and issubclass(annotation, jaxtyping.AbstractArray)


def _has_arrays(annotation):
    is_looked_into = typing.get_origin(annotation) in (tuple, list, *_UNIONS)
    parts = typing.get_args(annotation) if is_looked_into else ()
    return _is_array(annotation) or any(map(_has_arrays, parts))


def _fits(value, annotation):
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if isinstance(value, tuple | list) and origin in (tuple, list):
        is_uniform = origin is list or ... in parts
        return all(map(_fits, value, parts[:1] * len(value) if is_uniform else parts))
    if not hasattr(value, "dtype"):  # Such as None, or a Python number.
        return True
    if origin in _UNIONS:
        return any(_fits(value, part) for part in parts if _is_array(part))
    return not _is_array(annotation) or isinstance(value, _of_any_library(annotation))


@functools.cache
def _of_any_library(annotation):
    return jaxtyping.Shaped[typing.Any, annotation.dim_str]


def _shape(value):
    if isinstance(value, tuple | list):
        return tuple(map(_shape, value))
    return getattr(value, "shape", None) if hasattr(value, "dtype") else None


class _Loader(importlib.machinery.SourceFileLoader):
    def get_code(self, name):
        tree = ast.parse(self.get_data(self.path))
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef):
                decorator = ast.Name("__checked__", ast.Load())
                node.decorator_list.append(ast.copy_location(decorator, node))
        return compile(tree, self.path, "exec")

    def exec_module(self, module):
        module.__checked__ = checked
        super().exec_module(module)


class _Finder(importlib.machinery.PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name.startswith("rlf_jax.") and (spec := super().find_spec(name, path, target)):
            if spec.origin:
                spec.loader = _Loader(name, spec.origin)
            return spec
        return None


def install():
    assert not any(name.startswith("rlf_jax.") for name in sys.modules), "it comes too late"
    sys.meta_path.insert(0, _Finder)
