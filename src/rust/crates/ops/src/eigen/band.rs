//! A symmetric tridiagonal matrix, in doubles.

pub fn largest(numbers: &[f64]) -> f64 {
    numbers.iter().fold(0.0, |most, number| most.max(number.abs()))
}

pub struct Band {
    pub diagonal: Vec<f64>,
    /// It has a zero at either end, so row `i` has the elements `i` and `i + 1`.
    pub beside: Vec<f64>,
}

impl Band {
    /// From its two columns.
    pub fn new(columns: impl IntoIterator<Item = f64>) -> Self {
        let mut diagonal = Vec::from_iter(columns);
        let beside = diagonal.split_off(diagonal.len() / 2);
        Self { diagonal, beside: [&[0.0], &beside[..beside.len() - 1], &[0.0]].concat() }
    }

    /// No eigenvalue is larger in size.
    pub fn radius(&self) -> f64 {
        largest(&self.diagonal) + 2.0 * largest(&self.beside)
    }

    pub fn times(&self, vector: &[f64]) -> Vec<f64> {
        let padded = [&[0.0], vector, &[0.0]].concat();
        let rows = self.diagonal.iter().zip(self.beside.windows(2)).zip(padded.windows(3));
        rows.map(|((own, beside), x)| beside[0] * x[0] + own * x[1] + beside[1] * x[2]).collect()
    }

    /// The `N` eigenvalues from the `first` largest on, by bisection. The eigenvalues above a point
    /// are as many as the positive pivots of `T - point I`, by Sylvester's law of inertia.
    pub fn eigenvalues<const N: usize>(&self, first: usize) -> [f64; N] {
        let (mut points, mut step) = ([0.0; N], self.radius());
        for _ in 0..f64::MANTISSA_DIGITS + 2 {
            let (mut pivots, mut above) = ([1.0; N], [0; N]);
            for (own, beside) in self.diagonal.iter().zip(&self.beside) {
                for i in 0..N {
                    let pivot = own - points[i] - beside * beside / pivots[i];
                    pivots[i] = if pivot == 0.0 { -f64::MIN_POSITIVE } else { pivot };
                    above[i] += usize::from(pivot > 0.0);
                }
            }
            step /= 2.0;
            (0..N).for_each(|i| points[i] += if above[i] > first + i { step } else { -step });
        }
        points
    }

    /// Replaces `b` by the solution of `(T - shift I) x = b`, by elimination with partial pivoting.
    /// A pivot is at least `least` in size.
    pub fn solve(&self, shift: f64, least: f64, b: &mut [f64]) {
        let n = b.len();
        let mut rows = vec![[self.diagonal[0] - shift, self.beside[1], 0.0]; n];
        for i in 0..n {
            rows[i][0] = if rows[i][0].abs() < least { least } else { rows[i][0] };
            let Some(own) = self.diagonal.get(i + 1) else { break };
            let mut next = [self.beside[i + 1], own - shift, self.beside[i + 2]];
            if next[0].abs() > rows[i][0].abs() {
                std::mem::swap(&mut rows[i], &mut next);
                b.swap(i, i + 1);
            }
            let multiplier = next[0] / rows[i][0];
            rows[i + 1] =
                [next[1] - multiplier * rows[i][1], next[2] - multiplier * rows[i][2], 0.0];
            b[i + 1] -= multiplier * b[i];
        }
        let mut known = [0.0; 2];
        for (b, row) in b.iter_mut().zip(rows).rev() {
            *b = (*b - row[1] * known[0] - row[2] * known[1]) / row[0];
            known = [*b, known[0]];
        }
    }
}
