use crate::harness::{compare, exact};

#[test]
fn places_behave_as_in_redis() {
    let rules = [
        exact("GEOADD {key} {?NX|XX} {?CH} {+longitude latitude member}"),
        exact("GEOADD {key} {float} {float} {member}"),
        exact("GEOADD {key} {*longitude latitude word}"),
        exact("{GEOPOS|GEOHASH} {key} {+member|word}"),
        exact("GEODIST {key} {member} {member} {?m|km|ft|mi}"),
        exact(
            "GEORADIUS{?_RO} {key} {longitude} {latitude} {number|float} {m|km|km|mi} \
               {?WITHDIST} {?WITHHASH} {?WITHCOORD} {?ASC|DESC} {?COUNT count {?ANY}}",
        ),
        exact(
            "GEORADIUSBYMEMBER{?_RO} {key} {member} {number} km {?WITHDIST} {?STORE key|STOREDIST stored}",
        ),
        exact(
            "GEOSEARCH {key} {FROMMEMBER member|FROMLONLAT longitude latitude} \
               {BYRADIUS number{?0}|BYBOX number{?0} number{?0}} {km|mi|ft} \
               {?WITHDIST} {?WITHCOORD} {?ASC|DESC} {?COUNT count {?ANY}}",
        ),
        exact(
            "GEOSEARCHSTORE stored {key} FROMLONLAT {longitude} {latitude} \
               {BYRADIUS number|BYBOX number number} km {?DESC} {?COUNT count} {?STOREDIST}",
        ),
    ];
    compare("RPUSH other element", &rules);
}
