use benches::workloads;
use criterion::{Criterion, criterion_group, criterion_main};

fn library(criterion: &mut Criterion) {
    for workload in workloads() {
        criterion.bench_function(&workload.name, |bencher| bencher.iter_custom(&workload.run));
    }
}

criterion_group!(benches, library);
criterion_main!(benches);
