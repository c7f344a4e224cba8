"""Work for CPython: searches, simulations and exact arithmetic."""

import fractions
import heapq
import itertools
import random
import statistics
import sys
import zlib
from collections.abc import Iterator

Point = tuple[int, int]


class Account:
    def __init__(self, number: int) -> None:
        self.name, self.balance = "account %d" % number, 100

    def pay(self, other: "Account", amount: int) -> None:
        if amount > self.balance:
            raise ValueError(self.name)
        self.balance -= amount
        other.balance += amount


def trade(chance: random.Random) -> tuple[int, float]:
    accounts, refused = [Account(number) for number in range(200)], 0
    for _ in range(20000):
        payer, payee = chance.sample(accounts, 2)
        try:
            payer.pay(payee, chance.randint(1, 80))
        except ValueError:
            refused += 1
    return refused, statistics.pvariance(account.balance for account in accounts)


def cheapest_path(chance: random.Random, side: int) -> int:
    costs = {(x, y): chance.randrange(1, 10) for x in range(side) for y in range(side)}
    best: dict[Point, int] = {}
    frontier = [(0, (0, 0))]
    while frontier:
        cost, (x, y) = heapq.heappop(frontier)
        if best.setdefault((x, y), cost) == cost and costs.pop((x, y), 0):
            for step in ((x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)):
                if step in costs:
                    heapq.heappush(frontier, (cost + costs[step], step))
    return best[side - 1, side - 1]


def queens(size: int, placed: tuple[int, ...] = ()) -> Iterator[tuple[int, ...]]:
    if len(placed) == size:
        yield placed
    for column in sorted(set(range(size)) - set(placed)):
        if all(abs(column - other) != len(placed) - row for row, other in enumerate(placed)):
            yield from queens(size, (*placed, column))


def harmonic(terms: int) -> float:
    return float(sum(fractions.Fraction(1, term % 97 + 1) for term in range(terms)))


for _ in itertools.islice(itertools.count(), int(sys.argv[1]) or None):
    chance = random.Random(1)
    results = trade(chance), cheapest_path(chance, 130), list(queens(9)), harmonic(20000)
    print(zlib.crc32(repr(results).encode()), flush=True)
