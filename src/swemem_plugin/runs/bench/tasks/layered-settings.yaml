problem_statement: |
  One call of `load` changes the defaults for the next

  ```python
  from settings.loader import load

  load({"server": {"port": 9000}})
  load({})["server"]["port"]  # 9000, but should be 8080
  ```

  Changing what `load` returns should not affect later calls either.
files:
  settings/__init__.py: ""
  settings/defaults.py: |
    DEFAULTS = {
        "server": {"host": "localhost", "port": 8080},
        "logging": {"level": "info", "handlers": ["console"]},
        "debug": False,
    }
  settings/merge.py: |
    import copy


    def merge(base, override):
        """A new mapping: `override` laid over `base`, at any depth."""
        result = copy.copy(base)
        _update(result, override)
        return result


    def _update(target, override):
        for key, value in override.items():
            if isinstance(value, dict) and isinstance(target.get(key), dict):
                _update(target[key], value)
            else:
                target[key] = value
  settings/loader.py: |
    from settings.defaults import DEFAULTS
    from settings.merge import merge


    def load(*layers):
        settings = merge(DEFAULTS, {})
        for layer in layers:
            if unknown := layer.keys() - DEFAULTS.keys():
                raise KeyError(f"unknown settings: {sorted(unknown)}")
            settings = merge(settings, layer)
        return settings
tests:
  tests/__init__.py: ""
  tests/test_loader.py: |
    import unittest

    from settings.loader import load


    class Loading(unittest.TestCase):
        def test_a_layer_does_not_last(self):
            self.assertEqual(load({"server": {"port": 9000}})["server"], {"host": "localhost", "port": 9000})
            self.assertEqual(load({})["server"]["port"], 8080)

        def test_a_result_can_be_changed(self):
            load()["logging"]["handlers"].append("file")
            self.assertEqual(load()["logging"]["handlers"], ["console"])
