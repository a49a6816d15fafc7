"""A quicker way to compile rules, on the version of Numba with which it is known to work. Others go without it.

Numba optimises each function twice and makes machine code for it, and does all that again in every caller that inlines
it. A rule is only ever inlined, so here it waits as LLVM's input until a kernel needs it.
"""

from typing import Any

import numba

_KNOWN_TO_WORK = numba.version_info.short == (0, 68)
_SMALL = 25  # basic blocks. A larger rule gains nothing from being optimised alone.


class Effort:
    """Whether the small rules of the kernel being compiled are optimised before inlining, which gains up to a sixth."""

    thorough = False


def _rule_options() -> dict[str, Any]:
    try:
        from numba.core.codegen import JITCodeLibrary
        from numba.core.compiler import Compiler
    except ImportError:
        return {}

    class Linked(JITCodeLibrary):
        """A rule with the rules that it calls."""

        def _optimize_final_module(self) -> None:
            blocks = (block for function in self._final_module.functions for block in function.blocks)
            if Effort.thorough and sum(1 for _ in blocks) < _SMALL:
                passes, builder = self._codegen._module_pass_manager()
                passes.run(self._final_module, builder)

        def _finalize_final_module(self) -> None:
            self._finalized = True

    class Waiting(JITCodeLibrary):
        def __init__(self, codegen: Any) -> None:
            super().__init__(codegen, "rule")
            self.by_effort: dict[bool, Linked] = {}

        def finalize(self) -> None:
            self._finalized = True

        def _get_module_for_linking(self) -> Any:
            if Effort.thorough not in self.by_effort:
                linked = self.by_effort[Effort.thorough] = Linked(self._codegen, "rule")
                linked._final_module, linked._linking_libraries = self._final_module.clone(), self._linking_libraries
            return self.by_effort[Effort.thorough]._get_module_for_linking()

        def get_pointer_to_function(self, name: str) -> int:
            self._ensure_finalized()
            return 0

        @property
        def codegen(self) -> Any:
            return self  # Numba asks for it only to call `set_env`, which needs machine code

        def set_env(self, name: str, env: Any) -> None:
            pass

    class RuleCompiler(Compiler):
        def __init__(self, typingctx: Any, targetctx: Any, library: Any, *others: Any) -> None:
            super().__init__(typingctx, targetctx, Waiting(targetctx.codegen()), *others)

    return {"pipeline_class": RuleCompiler}


RULE_OPTIONS = _rule_options() if _KNOWN_TO_WORK else {}
