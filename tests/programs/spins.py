import time


def python_leaf():
    return sum([number * number for number in range(2000)])


def python_outer():
    while time.process_time() < 0.8:
        python_leaf()


python_outer()
