"""`swemem bench`: arms compared on the same instances, run by the harness and graded by `swebench`."""
