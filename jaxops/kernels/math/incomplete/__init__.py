"""The regularised incomplete beta and gamma functions. The second is the first at an infinite `b`.

Reduce:   `points` takes out the power `x**a * (1 - x)**b / (a! b! / (a + b)!)`, through deviances
          whose large terms have cancelled. Float64 takes them in double words.
Series:   `tails` computes the smaller tail over that power, in one of three ways. Each takes a
          fixed number of steps, so no input is slow.
Rebuild:  the other tail is 1 less this one, or where that would cancel comes from `expm1`.
Special:  SciPy's. Subnormal operands count, and results underflow gradually.
Gradient: by `x` it is the density. By a parameter the power is differentiated in closed form, and
          the series term by term. `functions` has a kernel for each order.
"""
