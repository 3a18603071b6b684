"""OpenTURNS' sparse polynomial chaos: LARS with corrected leave-one-out, on one thread."""

import time

import numpy as np
import openturns as ot


def fit_lars(values, outputs, marginals, norm, most_terms):
    """Total indices, corrected leave-one-out error and CPU seconds of one fit to rows of values.

    The basis has the highest degree, in that hyperbolic norm, that fits in ``most_terms``.
    """
    ot.TBB.Disable()
    size = len(marginals)
    order = ot.HyperbolicAnisotropicEnumerateFunction(size, norm)
    if norm == 1:
        order = ot.LinearEnumerateFunction(size)
    terms, stratum = 1, 0
    while (more := order.getStrataCumulatedCardinal(stratum := stratum + 1)) <= most_terms:
        terms = more
    start = time.process_time()
    families = [
        ot.LegendreFactory() if isinstance(law, ot.Uniform) else ot.HermiteFactory()
        for law in marginals
    ]
    algorithm = ot.FunctionalChaosAlgorithm(
        values,
        outputs[:, None],
        ot.JointDistribution(marginals),
        ot.FixedStrategy(ot.OrthogonalProductPolynomialFactory(families, order), terms),
        ot.LeastSquaresStrategy(
            ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
        ),
    )
    algorithm.run()
    result = algorithm.getResult()
    indices = ot.FunctionalChaosSobolIndices(result)
    total = np.array([indices.getSobolTotalIndex(i) for i in range(size)])
    return total, min(result.getErrorHistory()), time.process_time() - start
