"""What `swemem bench` and `swemem doctor` run inside the Python that holds a harness."""
