"""A quicker way to compile rules. It is used only on the version of Numba with which it is known to work.

Numba optimises each function twice and makes machine code for it. It then repeats that work in every caller that
inlines the function. A rule is only ever inlined, so this module keeps a rule as unoptimised LLVM code until a kernel
needs it.
"""

from typing import Any

import numba

_KNOWN_TO_WORK = numba.version_info.short == (0, 68)
_SMALL_RULE_BLOCKS = 25  # A rule with more basic blocks gains nothing from being optimised by itself.


class Optimization:
    """The setting for the kernel that is being compiled. `kernel` sets it while it holds the compiler's lock."""

    before_inlining = False
    """Whether small rules are optimised before they are inlined, which makes a kernel up to a sixth faster."""


def _rule_options() -> dict[str, Any]:
    """Return the Numba options that turn the shortcut on, or no options if the internals that it needs have moved."""
    try:
        from numba.core.codegen import JITCodeLibrary
        from numba.core.compiler import Compiler
    except ImportError:
        return {}

    class LinkedLibrary(JITCodeLibrary):
        """The LLVM code of a rule, linked with the rules that it calls. It never becomes machine code."""

        def _optimize_final_module(self) -> None:
            blocks = (block for function in self._final_module.functions for block in function.blocks)
            if Optimization.before_inlining and sum(1 for _ in blocks) < _SMALL_RULE_BLOCKS:
                passes, builder = self._codegen._module_pass_manager()
                passes.run(self._final_module, builder)

        def _finalize_final_module(self) -> None:
            self._finalized = True

    class DeferredLibrary(JITCodeLibrary):
        """The LLVM code of a rule, which is linked only when a caller asks for it."""

        def __init__(self, codegen: Any) -> None:
            super().__init__(codegen, "rule")
            self.by_level: dict[bool, LinkedLibrary] = {}

        def finalize(self) -> None:
            self._finalized = True

        def _get_module_for_linking(self) -> Any:
            level = Optimization.before_inlining
            if level not in self.by_level:
                linked = LinkedLibrary(self._codegen, "rule")
                linked._final_module = self._final_module.clone()
                linked._linking_libraries = self._linking_libraries
                self.by_level[level] = linked
            return self.by_level[level]._get_module_for_linking()

        def get_pointer_to_function(self, name: str) -> int:
            self._ensure_finalized()
            return 0

        @property
        def codegen(self) -> Any:
            return self  # Numba uses the result only to call `set_env`, whose real version needs machine code.

        def set_env(self, name: str, env: Any) -> None:
            pass

    class RuleCompiler(Compiler):
        def __init__(self, typingctx: Any, targetctx: Any, library: Any, *others: Any) -> None:
            super().__init__(typingctx, targetctx, DeferredLibrary(targetctx.codegen()), *others)

    return {"pipeline_class": RuleCompiler}


RULE_OPTIONS = _rule_options() if _KNOWN_TO_WORK else {}
