//! Holds something for each program that is measured, and lets the programs take turns.

/// The part that a program plays in the comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The olmcat under test, which is always there.
    Olmcat,
    /// An older olmcat.
    Baseline,
    Opm,
}

/// One value for each of the programs that take part in a measurement.
#[derive(Clone)]
pub struct Each<T>(Vec<(Role, T)>);

impl<T> Each<T> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    /// Adds the value of a program that has none yet.
    pub fn push(&mut self, role: Role, value: T) {
        self.0.push((role, value));
    }

    /// There is no value for a program that does not take part.
    pub fn get(&self, role: Role) -> Option<&T> {
        let found = self.0.iter().find(|(other, _)| *other == role);
        found.map(|(_, value)| value)
    }

    /// The value of the olmcat under test.
    pub fn olmcat(&self) -> &T {
        self.get(Role::Olmcat)
            .expect("olmcat takes part in every measurement")
    }

    pub fn iter(&self) -> impl Iterator<Item = (Role, &T)> {
        self.0.iter().map(|(role, value)| (*role, value))
    }

    /// For work that opm cannot do.
    pub fn without_opm(&self) -> Each<&T> {
        Each(self.iter().filter(|(role, _)| *role != Role::Opm).collect())
    }

    pub fn map<U>(&self, convert: impl Fn(&T) -> U) -> Each<U> {
        let converted = self.iter().map(|(role, value)| (role, convert(value)));
        Each(converted.collect())
    }

    /// Does some work once for each program, one after the other.
    pub async fn try_map<'a, U>(
        &'a self,
        mut work: impl AsyncFnMut(&'a T) -> anyhow::Result<U>,
    ) -> anyhow::Result<Each<U>> {
        let mut results = Each::new();
        for (role, value) in self.iter() {
            results.push(role, work(value).await?);
        }
        Ok(results)
    }

    /// Measures each program once in every round, and returns each one's samples.
    ///
    /// The speed of a shared machine drifts, and one run warms the caches for the next. So the
    /// programs take turns, and each round starts with another one.
    pub async fn take_turns<U>(
        &self,
        rounds: usize,
        mut measure: impl AsyncFnMut(&T) -> anyhow::Result<U>,
    ) -> anyhow::Result<Each<Vec<U>>> {
        let mut samples = self.map(|_| Vec::new());
        let programs = self.0.len();
        for round in 0..rounds {
            for turn in 0..programs {
                let place = (round + turn) % programs;
                let sample = measure(&self.0[place].1).await?;
                samples.0[place].1.push(sample);
            }
        }
        Ok(samples)
    }
}

impl<T> Each<Vec<T>> {
    /// For each program, the median of one `figure` of its samples.
    pub fn median_of(&self, figure: impl Fn(&T) -> f64) -> Each<f64> {
        self.map(|samples| median(samples.iter().map(&figure)))
    }
}

impl Each<Vec<f64>> {
    pub fn median(&self) -> Each<f64> {
        self.median_of(|sample| *sample)
    }
}

/// There must be at least one value.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
