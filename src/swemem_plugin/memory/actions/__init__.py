"""What an agent's reply asks for, in every harness's dialect, and what that does to files."""

from swemem_plugin.memory.actions.action import FILE_NAME, Action
from swemem_plugin.memory.actions.invocation import Invocation, read_reply, reply_actions
from swemem_plugin.memory.actions.programs import script_actions
from swemem_plugin.memory.actions.replies import command_of, readable_text, split_action

__all__ = ["FILE_NAME", "Action", "Invocation", "command_of", "read_reply", "readable_text", "reply_actions"]
__all__ += ["script_actions", "split_action"]
