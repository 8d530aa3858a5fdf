"""Run a task on any host from inside an action plugin, as `delegate_to` would between tasks.

A node keeps its lock for one task only, and within that task the scheduler's host has to be asked.
"""

from __future__ import annotations

import copy
import os
from collections.abc import Iterable, Mapping
from typing import Any

from ansible import constants
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.inventory.host import Host
from ansible.module_utils.parsing.convert_bool import boolean
from ansible.playbook.play_context import PlayContext
from ansible.plugins.loader import action_loader, become_loader, connection_loader

from .values import native

_PASSWORDS = {"conn_pass": "password", "become_pass": "become_pass"}


class OtherHost:
    def __init__(self, action: Any, task_vars: Any, name: str) -> None:
        self._action, self._task_vars, self.name = action, task_vars, name
        manager = action._task.get_variable_manager()
        self._host = manager._inventory.get_host(name) or Host(name)
        self.variables = manager.get_vars(play=action._task.get_play(), host=self._host, task=action._task)
        self._templar = action._templar.copy_with_new_env(available_variables=self.variables)

    @property
    def is_the_controller(self) -> bool:
        """Whether a module for this host would run here, and as the same user."""
        return self._value("ansible_connection") == "local" and not boolean(self._value("ansible_become", False))

    def setting(self, name: str) -> Any:
        """The value that gpufleet_NAME has for this host."""
        return self._value(f"gpufleet_{name}")

    def settings(self, names: Iterable[str]) -> dict[str, Any]:
        """Those of them that are set."""
        return {name: value for name in names if (value := self.setting(name)) not in (None, "")}

    def run(
        self, module: str, arguments: Mapping[str, object], become: bool = True, environment: object = None
    ) -> dict[str, Any]:
        """Return the result as Ansible would register it."""
        task = copy.copy(self._action._task)
        task.action, task.args = f"gpufleet.diagnostics.{module}", dict(arguments)
        task.become, task.delegate_to, task.async_val = become, None, 0
        inherited = task.environment if isinstance(task.environment, list) else [task.environment]
        task.environment = [one for one in (*inherited, environment) if one]
        try:
            connection, context = self._connect(task)
            plugin = task.action if action_loader.has_plugin(task.action) else "ansible.legacy.normal"
            shared = self._action._loader, self._templar, self._action._shared_loader_obj
            handler = action_loader.get(plugin, task, connection, context, *shared)
            try:
                result = dict(native(handler.run(task_vars=self.variables)))
            finally:
                handler.cleanup()
                connection.close()
        except AnsibleConnectionFailure as error:
            return {"unreachable": True, "msg": str(error)}
        except AnsibleError as error:
            return {"failed": True, "msg": str(error)}
        unwanted = ("invocation", "ansible_facts", "exception")
        return {key: value for key, value in result.items() if key not in unwanted and not key.startswith("_")}

    def _value(self, name: str, default: object = None) -> Any:
        value = self.variables.get(name)
        return default if value is None else native(self._templar.template(value))

    def _connect(self, task: Any) -> tuple[Any, Any]:
        # Those that were typed in count for every host; one from the task's own host's variables does not.
        passwords = {
            key: getattr(self._action._play_context, field)
            for key, field in _PASSWORDS.items()
            if not any(name in self._task_vars for name in constants.MAGIC_VARIABLE_MAPPING[field])
        }
        context = PlayContext(task.get_play(), passwords)
        context = context.set_task_and_variable_override(task, self.variables, self._templar)
        context.post_validate(self._templar)
        context.remote_addr = context.remote_addr or self._host.address
        context.connection = self._value("ansible_connection", task.connection)
        connection = connection_loader.get(
            context.connection, context, task_uuid=task._uuid, ansible_playbook_pid=str(os.getppid())
        )
        if not connection:
            raise AnsibleError(f"the connection plugin '{context.connection}' was not found")
        keys = {**task.dump_attrs(), "timeout": context.timeout}
        del keys["retries"]  # the task's, which is not the connection's
        keys.update({field: passwords[key] for key, field in _PASSWORDS.items() if passwords.get(key)})
        plugins = {"connection": connection, "shell": connection._shell}
        if boolean(self._value("ansible_become", task.become)):
            method = self._value("ansible_become_method", task.become_method)
            plugins["become"] = become_loader.get(method)
            if not plugins["become"]:
                raise AnsibleError(f"the become plugin '{method}' was not found")
            connection.set_become_plugin(plugins["become"])
        for kind, plugin in plugins.items():
            names = constants.config.get_plugin_vars(kind, plugin._load_name)
            plugin.set_options(keys, {name: self._value(name) for name in names if name in self.variables})
        return connection, context
