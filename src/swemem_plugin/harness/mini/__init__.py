"""mini-swe-agent: set `model.model_class` to `swemem_plugin.harness.mini.Model`."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from swemem_plugin.harness.mini.model import Model

__all__ = ["Model"]


def __getattr__(name: str) -> object:
    """`Model` is imported on first use, since runs without the plugin also load this package, for `misplaced_keys`."""
    if name != "Model":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from swemem_plugin.harness.compatibility import MINI

    with MINI.attaching():  # mini would report an ImportError as an unknown model class.
        from swemem_plugin.harness.mini.model import Model

    return Model
