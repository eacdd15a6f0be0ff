//! The sections of `INFO` that have a line for each command or error.

use std::collections::BTreeMap;

use minium_text::NumberText;

use super::Report;
use crate::executor::Call;
use crate::table::TABLE;

pub(super) fn commandstats(call: &mut Call, report: &mut Report) {
    let server = call.server();
    for command in TABLE.all() {
        let calls = server.total(|stats| stats.commands[command.id].calls.get());
        let rejected = server.total(|stats| stats.commands[command.id].rejected.get());
        let failed = server.total(|stats| stats.commands[command.id].failed.get());
        if calls + rejected + failed == 0 {
            continue;
        }
        let nanos = server.total(|stats| stats.commands[command.id].nanos.get());
        let (usec, each) = (nanos / 1000, nanos as f64 / 1000.0 / calls.max(1) as f64);
        report.field(
            format_args!("cmdstat_{}", command.spec.name),
            format_args!("calls={calls},usec={usec},usec_per_call={each:.2},rejected_calls={rejected},failed_calls={failed}"),
        );
    }
}

pub(super) fn errorstats(call: &mut Call, report: &mut Report) {
    let mut totals = BTreeMap::<String, u64>::new();
    for stats in call.server().stats.lock().iter() {
        for (code, count) in stats.error_codes.lock().iter() {
            *totals.entry(code.clone()).or_default() += count;
        }
    }
    for (code, count) in totals {
        report.field(
            format_args!("errorstat_{code}"),
            format_args!("count={count}"),
        );
    }
}

pub(super) fn latencystats(call: &mut Call, report: &mut Report) {
    let settings = &call.executor.settings;
    let percentiles = &settings.latency_tracking_info_percentiles.0;
    for command in TABLE
        .all()
        .filter(|_| settings.latency_tracking && !percentiles.is_empty())
    {
        let durations = call.server().durations(command);
        if durations.count() == 0 {
            continue;
        }
        let figures = percentiles.iter().map(|&percent| {
            let micros = durations.percentile_nanos(percent) as f64 / 1000.0;
            format!("p{}={micros:.3}", NumberText::float(percent).escape_ascii())
        });
        report.field(
            format_args!("latency_percentiles_usec_{}", command.spec.name),
            figures.collect::<Vec<_>>().join(","),
        );
    }
}
