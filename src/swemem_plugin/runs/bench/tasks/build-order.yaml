problem_statement: |
  A shared dependency is reported as a cycle

  `plan("app: ui db\nui: core\ndb: core\ncore:", "app")` raises `CycleError`, though nothing depends on itself. It
  should return each target once, after its dependencies. Real cycles must still be reported.
files:
  builder/__init__.py: ""
  builder/rules.py: |
    def parse_rules(text):
        """Lines of `target: dependency ...`, with # comments."""
        rules = {}
        for line in text.splitlines():
            line = line.partition("#")[0].strip()
            if line:
                target, _, dependencies = line.partition(":")
                rules.setdefault(target.strip(), []).extend(dependencies.split())
        return rules
  builder/order.py: |
    from builder.rules import parse_rules


    class CycleError(Exception):
        pass


    def plan(text, goal):
        """The targets that `goal` needs, in an order in which they can be built."""
        rules = parse_rules(text)
        ordered, entered = [], set()

        def visit(target):
            if target in entered:
                raise CycleError(target)
            entered.add(target)
            for dependency in rules.get(target, []):
                visit(dependency)
            ordered.append(target)

        visit(goal)
        return ordered
tests:
  tests/__init__.py: ""
  tests/test_order.py: |
    import unittest

    from builder.order import CycleError, plan


    class Order(unittest.TestCase):
        def test_a_shared_dependency_is_built_once_and_first(self):
            order = plan("app: ui db\nui: core\ndb: core\ncore:", "app")
            self.assertEqual((order[0], sorted(order[1:3]), order[3:]), ("core", ["db", "ui"], ["app"]))

        def test_cycles(self):
            self.assertRaises(CycleError, plan, "a: b\nb: c\nc: a", "a")
            self.assertRaises(CycleError, plan, "a: a", "a")
