problem_statement: |
  The cache evicts entries that are in constant use

  With `LruCache(2)`, put "a" and "b", get "a", then put "c". "b" should go, since it is the least recently used, but
  "a" goes. Functions wrapped in `memoize` recompute their most popular results for the same reason.
files:
  caching/__init__.py: ""
  caching/lru.py: |
    from collections import OrderedDict


    class LruCache:
        """Holds at most `capacity` entries, and evicts the least recently used."""

        def __init__(self, capacity):
            self.capacity = capacity
            self._entries = OrderedDict()

        def __contains__(self, key):
            """Looking is not a use."""
            return key in self._entries

        def get(self, key, default=None):
            if key not in self._entries:
                return default
            return self._entries[key]

        def put(self, key, value):
            self._entries[key] = value
            self._entries.move_to_end(key)
            while len(self._entries) > self.capacity:
                self._entries.popitem(last=False)
  caching/memoize.py: |
    from functools import wraps

    from caching.lru import LruCache


    def memoize(capacity):
        def decorate(function):
            cache = LruCache(capacity)

            @wraps(function)
            def cached(*arguments):
                if arguments not in cache:
                    cache.put(arguments, function(*arguments))
                return cache.get(arguments)

            return cached

        return decorate
tests:
  tests/__init__.py: ""
  tests/test_lru.py: |
    import unittest

    from caching.lru import LruCache
    from caching.memoize import memoize


    class Eviction(unittest.TestCase):
        def test_get_is_a_use_and_looking_is_not(self):
            cache = LruCache(2)
            cache.put("a", 1)
            cache.put("b", 2)
            self.assertEqual(cache.get("a"), 1)
            self.assertIn("b", cache)
            cache.put("c", 3)
            self.assertEqual([key in cache for key in "abc"], [True, False, True])
            self.assertEqual(cache.get("b", "gone"), "gone")

        def test_a_popular_result_is_computed_once(self):
            calls = []
            record = memoize(2)(calls.append)
            for number in (0, 1, 0, 2, 0, 3, 0):
                record(number)
            self.assertEqual(calls, [0, 1, 2, 3])
