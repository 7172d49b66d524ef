"""Binds what a workflow declares to what the host has, before anything is spent."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from attrs import Factory, frozen

from mas_actors import errors
from mas_actors.models.binder import ModelBinder
from mas_actors.models.bound import BoundAgent
from mas_actors.tools.binder import ToolBinder
from mas_actors.tools.bound import BoundTool
from mas_compiler.workflow import PythonParts, Workflow

if TYPE_CHECKING:
    from mas_compiler.registry import Catalog, Registry


@frozen
class Bindings:
    tools: Mapping[str, BoundTool] = Factory(dict)
    agents: Mapping[str, BoundAgent] = Factory(dict)


class Binder:
    """`lenders` are workflows in Python whose functions and clients serve every run."""

    def __init__(
        self,
        tools: ToolBinder,
        models: ModelBinder,
        lenders: Iterable[Workflow[Any, Any]],
        grantors: Iterable["Registry | Catalog"],
    ) -> None:
        self.tools = tools
        self._models = models
        self._lenders = [workflow.python for workflow in lenders]
        self._grantors = tuple(grantors)
        self._bound: WeakKeyDictionary[Workflow[Any, Any], tuple[PythonParts, Bindings]] = (
            WeakKeyDictionary()
        )

    def bind(self, workflow: Workflow[Any, Any], lent: PythonParts) -> Bindings:
        """Raises `Refused`. Functions and keys are captured now, and never looked up again.

        What the host gave the engine comes before what a workflow in Python has `lent`.
        """
        if workflow not in self._bound or self._bound[workflow][0] is not lent:
            self._refuse_what_is_not_granted(workflow)
            lenders = [*self._lenders, lent]
            functions = {name: tool for parts in lenders for name, tool in parts.tools.items()}
            clients = {name: client for parts in lenders for name, client in parts.clients.items()}
            answers = {name: cls for parts in lenders for name, cls in parts.answers.items()}
            tools = self.tools.bind(workflow, functions)
            agents = self._models.bind(workflow, clients, answers)
            self._bound[workflow] = lent, Bindings(tools, agents)
        return self._bound[workflow][1]

    def _refuse_what_is_not_granted(self, workflow: Workflow[Any, Any]) -> None:
        if refusals := [
            found for grantor in self._grantors for found in grantor.refusals(workflow)
        ]:
            raise errors.Refused(refusals[0].code, "\n".join(found.message for found in refusals))
