"""Sums made-up orders. The argument is how many more rounds in 1,000 audit() does."""

import sys


def make_lines(count: int) -> list:
    return [f"{number % 97},{number * 7919 % 1000},item{number % 31}" for number in range(count)]


def parse(lines: list) -> list:
    return [(int(customer), int(price), item) for customer, price, item in (line.split(",") for line in lines)]


def total(orders: list) -> list:
    sums = {}
    for customer, price, item in orders:
        sums[customer, item] = sums.get((customer, item), 0) + price
    return sorted(sums.values())


def audit(sums: list, steps: int) -> int:
    check = 0
    for step in range(steps):
        check = (check * 31 + sums[step & 1023]) & 0xFFFF
    return check


audit(total(parse(make_lines(1500))), 20 * (1000 + int(sys.argv[1])))
