"""Small random functions, for running both in Python and compiled.

Integers stay far below 64 bits, and floats are multiplied only by powers of two, so that the two
must agree exactly.
"""

import random

PARAMETERS = "a, b, x, y, out"  # two integers, two floats and an array of floats
INTEGERS, FLOATS, SLOTS = ("a", "b", "i", "j"), ("x", "y"), 12
COMPARISONS = "<", "<=", ">", ">=", "==", "!="

# Each is either translated rightly or refused. {I} is an integer, {F} a float, {C} a condition.
DOUBTFUL = (
    "if {C}:\n    pair[0] = {I}",
    "if {C}:\n    pair.append(1)\na = len(pair)",
    "other = pair\npair += [1]\na = len(other)",
    "for k in range({I} % 3):\n    late = k\nb = late",
    "for k in range(3):\n    if k:\n        b = late\n    late = k + a",
    "maybe = None\nif {C}:\n    maybe = {I}\nb = 1 if maybe is None else 2",
    "maybe = None\nfor k in range({I} % 3):\n    b += maybe is None\n    maybe = k",
    "name = 'p' if {C} else 'q'\nb = name == 'p'",
    "for k in range(2):\n    if {C}:\n        break\nelse:\n    b = 7",
    "if {C} and (b := 5):\n    a = 1",
    "b = {I} < {I} < {I}",
    "b = {I} in (1, 2)",
    "x = {F} % 2",
    "x = {F} // 2",
    "b = ~{I}",
    "b = abs({I}) ** 2 % 9",
    "b = a is b",
    "b = pair[{I} % 2]",
    "out[-1] = {F}",
    "lazy = (k for k in (1, 2))\nif {C}:\n    a = sum(lazy)\nb = sum(lazy)",
    "b = sum([k for k in (1, 2) if {C}])",
    "b = isinstance(a, int)",
    "while {C}:\n    pair = [*pair, 1]\n    break\nb = len(pair)",
)


class Writer(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.is_doubtful = self.random() < 0.3

    def integer(self, depth=2):
        if depth == 0 or self.random() < 0.2:
            return self.choice([*INTEGERS, *INTEGERS, "pair[1]", f"({self.randint(-9, 9)})"])
        left, right, condition = (self.integer(depth - 1) for _ in range(3))
        return "({})".format(self.choice([
            f"{left} {self.choice('+-*&|^')} {right}",
            f"{left} {self.choice(['//', '%'])} ({right} or {self.choice([-4, -3, 2, 5])})",
            f"{left} {self.choice(['//', '%'])} {self.choice([-4, -3, 1, 2, 5, 8])}",
            f"{left} >> {right} % 70",
            f"{left} << {right} % 4",
            f"{left} {self.choice(['and', 'or'])} {right}",
            f"{self.choice(['min', 'max'])}({left}, {right})",
            f"{left} if {condition} else {right}",
            f"-{left}",
            self.condition(depth - 1),
            self.condition(depth - 1),
        ]))  # fmt: skip

    def real(self, depth=2):
        if depth == 0 or self.random() < 0.2:
            return self.choice([*FLOATS, *FLOATS, "out[0]", "0.0", "1.5"])
        left, right = self.real(depth - 1), self.choice([self.real, self.integer])(depth - 1)
        left, right = self.sample([left, right], 2)
        return "({})".format(self.choice([
            f"{left} {self.choice('+-')} {right}",
            f"{left} / ({right} or 3)",
            f"{left} * {self.choice([0.5, -2.0])}",
            f"{left} {self.choice(['and', 'or'])} {right}",
            f"{self.choice(['min', 'max'])}({left}, {right})",
            f"{left} if {self.condition(depth - 1)} else {right}",
        ]))  # fmt: skip

    def condition(self, depth=1):
        left, right = (self.choice([self.real, self.integer])(depth) for _ in range(2))
        compared = f"({left} {self.choice(COMPARISONS)} {right})"
        return self.choice([compared, compared, compared, f"(not {left})"])

    def block(self, depth, in_loop):
        return [line for _ in range(self.randint(1, 3)) for line in self.statement(depth, in_loop)]

    def statement(self, depth, in_loop):
        def body(header, loops=in_loop):
            return [header, *(f"    {line}" for line in self.block(depth - 1, loops))]

        whole, real, test = self.integer(), self.real(), self.choice([self.condition, self.real])(1)
        match self.randrange(11 if depth else 6):
            case 0:
                return [f"{self.choice(INTEGERS)} = {whole} % 41 - 20"]
            case 1:
                return [f"{self.choice(FLOATS)} {self.choice(['=', '+=', '-='])} {real}"]
            case 2:
                return [f"out[{self.integer()} % 4] += {self.choice([whole, real])}"]
            case 3:
                return [self.choice(["a, b = b, a", f"pair = [pair[1], {whole} % 7]"])]
            case 4:
                leave = self.choice(["break", "continue"] * 2 * in_loop + [f"return {whole}"])
                return [leave] if self.random() < 0.15 else [f"if {test}:", f"    {leave}"]
            case 5 if self.is_doubtful:
                return self.choice(DOUBTFUL).format(I=whole, F=real, C=test).splitlines()
            case 5:
                return [f"out[4] = {real}"]
            case 6:
                return body(f"if {test}:")
            case 7:
                return body(f"if {test}:") + body("else:")
            case 8:
                step = self.choice(["1", "2", "-1", "-3", f"{self.integer(1)} % 5 - 2 or 1"])
                bounds = [f"{self.integer(1)} % 9 - 4" for _ in range(2)] + [step]
                given = ", ".join(bounds[: self.choice([1, 2, 3, 3])])
                return body(f"for {self.choice('ij')} in range({given}):", True)
            case 9:
                return body(f"for {self.choice('ij')} in ({self.integer(1)} % 5, 2, b):", True)
        header, *lines = body(f"while turns{depth} < 3 and {test}:", True)
        return [f"turns{depth} = 0", header, f"    turns{depth} += 1", *lines]

    def function(self, name):
        lines = ["i, j, pair = 0, 1, [a, b]", *self.block(2, False), *self.block(2, False)]
        lines += [f"out[{5 + slot}] = {name}" for slot, name in enumerate((*INTEGERS, *FLOATS))]
        lines += [f"return {self.integer()}"]
        return f"def {name}({PARAMETERS}):\n" + "".join(f"    {line}\n" for line in lines)
