"""The parameters and attributes that several estimators have, for ``fill_docstring``."""


class CommonDocs:
    """Entries that hold for every estimator that has them.

    kernel : str, Kernel or callable, default="rbf"
        One of ``"rbf"``, ``"linear"``, ``"poly"``, ``"sigmoid"``, ``"laplacian"``,
        ``"exponential"``, ``"chi2"``, ``"intersection"``, ``"tanimoto"`` and ``"precomputed"``, an
        object from ``widemargin.kernels``, or a function that takes two sets of samples and returns
        their kernel matrix. With a string kernel, ``X`` is a sequence of strings. With
        ``"precomputed"``, ``X`` has a column for each training sample.
    degree : int, default=3
        The degree of the ``"poly"`` kernel.
    gamma : {"scale", "auto"} or float, default="scale"
        The coefficient of a kernel that is given by name. ``"auto"`` is ``1 / n_features``.
        ``"scale"`` is ``1 / (n_features * X.var())``, but for ``"laplacian"``, ``"exponential"``
        and ``"chi2"`` it is about one over the distance between two rows.
    coef0 : float, default=0.0
        The constant term of the ``"poly"`` and ``"sigmoid"`` kernels.
    class_weight : dict or "balanced", default=None
        A factor on the cost of each class's errors, by label. ``"balanced"`` gives every class
        the same total weight.
    probability : bool, default=False
        Whether to calibrate ``predict_proba``, by Platt scaling on five folds. ``predict`` then
        gives the class whose probability times its class weight is greatest, which near the
        boundary can disagree with ``decision_function``.
    verbose : bool or int, default=False
        Whether to show a progress bar.
    n_jobs : int, default=None
        The number of threads. None uses every core that the process may use.
    callback : callable, default=None
        Called as the solver proceeds, with a ``Progress`` that has ``problem``, ``n_problems``,
        ``n_iter``, ``violation``, ``tol`` and ``elapsed``. It stops the fit by returning True.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    gamma_ : float
        ``gamma`` as a number, also when it was given as ``"scale"`` or ``"auto"``. Only for a
        kernel that has one.
    n_features_in_ : int
        The number of features seen in ``fit``. Absent if the samples are strings.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. Only if ``X`` had column names that are all strings.
    """


class ExactDocs:
    """Entries of the estimators that use the dual solver. The shapes are for one problem.

    tol : float, default=1e-3
        The largest violation of the optimality (KKT) conditions that counts as converged.
    shrinking : bool, default=True
        Whether the solver skips, for a while, samples whose coefficients are unlikely to change.
        It affects the time, not the optimum.
    cache_size : float or "auto", default="auto"
        Megabytes for the kernel cache. ``"auto"`` is an eighth of the memory, up to 4 GB.
    max_iter : int, default=-1
        The most SMO steps for each problem, or -1 for no limit.
    warm_start : bool, default=False
        Whether ``fit`` starts from the last solution. That saves time after a small change of
        parameters, or after rows are appended.
    max_time : float, default=None
        Seconds after which ``fit`` stops, with a usable model and a ``ConvergenceWarning``. A
        check that did not finish is left to the first use of ``certificate_``.
    precision : {"float64", "float32"}, default="float64"
        The arithmetic of prediction. ``"float32"`` is faster with the RBF, polynomial and sigmoid
        kernels. Rows on which float32 cannot be trusted use float64.
    certificate_ : Certificate
        How close the fit is to its optimum: ``converged``, ``convex``, ``kkt_violation``,
        ``duality_gap``, ``primal`` and ``dual``. With several binary problems these describe the
        worst, and ``certificate_[i]`` describes problem ``i``.
    support_ : ndarray of shape (n_SV,)
        The indices of the support vectors among the training samples.
    support_vectors_ : ndarray or sparse matrix of shape (n_SV, n_features)
        The support vectors: strings, for a string kernel. Empty if the kernel is precomputed.
    n_support_ : ndarray of shape (1,)
        The number of support vectors.
    dual_coef_ : ndarray or sparse matrix of shape (1, n_SV)
        The coefficient of each support vector in the decision function.
    coef_ : ndarray or sparse matrix of shape (1, n_features)
        The weight of each feature. Only for the linear kernel.
    intercept_ : ndarray of shape (1,)
        The constant in the decision function.
    n_iter_ : int
        The number of SMO steps that the fit took.
    fit_status_ : int
        0 if the fit converged, else 1.
    shape_fit_ : tuple of int
        The shape of the training data.
    """


class ExactClassifierDocs:
    """Entries of ``SVC`` and ``NuSVC``, which may have several problems.

    multi_class : {"ovo", "ovr", "ecoc"} or array-like, default="ovo"
        How more than two classes are split into binary problems: one against one, one against the
        rest, or by generated error-correcting output codes. Your own code is an array of -1, 0
        and 1, of shape (n_classes, n_problems), in which 0 leaves a class out.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        With ``multi_class="ovo"``, whether ``decision_function`` has a column for each class or
        for each pair of classes.
    break_ties : bool, default=False
        Whether tied votes go to the class with the larger decision value, not to the first.
    random_state : int or RandomState, default=None
        Seeds the calibration's folds and generated codes. None is a fixed seed.
    class_weight_ : ndarray of shape (n_classes,)
        The factor that each class got from ``class_weight``.
    code_ : ndarray of shape (n_classes, n_problems)
        Each class's side (-1, 0 or 1) in each binary problem. Not with ``multi_class="ovo"``.
    n_support_ : ndarray of shape (n_classes,)
        The number of support vectors in each class.
    dual_coef_ : ndarray or sparse matrix of shape (n_classes - 1, n_SV)
        The support vectors' coefficients, in scikit-learn's layout. Unless ``multi_class`` is
        ``"ovo"``, the shape is (n_problems, n_SV).
    coef_ : ndarray or sparse matrix of shape (n_problems, n_features)
        Each binary problem's weight for each feature. Only for the linear kernel.
    intercept_ : ndarray of shape (n_problems,)
        The constant in each binary problem's decision function.
    probA_ : ndarray of shape (n_problems,)
        The slope of each problem's Platt sigmoid. Empty if ``probability=False``.
    probB_ : ndarray of shape (n_problems,)
        The constant of each problem's Platt sigmoid. Empty if ``probability=False``.
    n_iter_ : ndarray of shape (n_problems,)
        The number of SMO steps that each binary problem took.
    """


class LinearDocs:
    """Entries of the four estimators that use the linear solvers.

    tol : float, default=1e-4
        The relative duality gap that counts as converged.
    dual : "auto" or bool, default="auto"
        Checked as scikit-learn checks it, and otherwise ignored: the data's shape decides the
        method.
    fit_intercept : bool, default=True
        Whether the model has an intercept.
    intercept_scaling : float, default=1.0
        The intercept is penalised like the weight of an extra feature that has this value.
    penalize_intercept : bool, default=True
        False leaves the intercept out of the penalty, as ``SVC`` and ``SVR`` do. Use that if the
        features or the targets are far from zero.
    verbose : int, default=0
        Any other value shows a progress bar.
    random_state : int or RandomState, default=None
        Seeds the solver's sampling and ordering of the rows. None is a fixed seed.
    max_iter : int, default=1000
        The most iterations for each problem, or -1 for no limit.
    warm_start : bool, default=False
        Whether ``fit`` starts from the last solution.
    max_time : float, default=None
        Seconds after which ``fit`` stops, with the best model so far and a ``ConvergenceWarning``.
    certificate_ : Certificate
        How close the fit is to its optimum: ``converged``, ``convex``, ``kkt_violation``,
        ``duality_gap``, ``primal`` and ``dual``. With several binary problems these describe the
        worst, and ``certificate_[i]`` describes problem ``i``.
    n_iter_ : int
        The most iterations that any problem took.
    """


class LowRankDocs:
    """Entries of ``LowRankSVC`` and ``LowRankSVR``.

    rank : int, default=1000
        The number of landmarks. More come closer to the exact machine, and take longer.
    kernel : str, Kernel or callable, default="rbf"
        As for ``SVC``, but not ``"precomputed"``. With a string kernel, ``X`` is a sequence of
        strings.
    tol : float, default=1e-3
        The relative duality gap, of the approximate problem, that counts as converged.
    cache_size : float or "auto", default="auto"
        Megabytes for the samples' Nystrom features. If they need more, every pass recomputes them.
        ``"auto"`` is an eighth of the memory, up to 4 GB.
    random_state : int or RandomState, default=None
        Seeds the choice of landmarks, and the solver. None is a fixed seed.
    landmarks_ : ndarray or sparse matrix of shape (n_landmarks, n_features)
        The training samples that the model is built on. There may be fewer than ``rank``, since
        those that the others span are dropped.
    dual_coef_ : ndarray of shape (n_problems, n_landmarks)
        Each problem's weight on each landmark's kernel value. Regression and two classes have one
        problem, and more classes have one each.
    intercept_ : ndarray of shape (n_problems,)
        The constant in each problem's decision function.
    certificate_ : Certificate
        How close the fit is to the optimum of the approximate problem. It does not say how close
        that is to the exact machine.
    """
