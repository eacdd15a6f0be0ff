//! Places, through a socket.

use minium_testkit::Server;

fn in_sicily(transcript: &str) {
    let server = Server::start();
    let mut client = server.client();
    client.check(
        "GEOADD g 13.361389 38.115556 Palermo 15.087269 37.502669 Catania",
        "2",
    );
    client.script(transcript);
}

#[test]
fn a_place_has_a_position_a_geohash_and_distances() {
    in_sicily(
        "GEOPOS g Palermo Rome => [[13.361389338970184, 38.1155563954963], nil]
         GEOHASH g Palermo Rome => [sqc8b49rny0, nil]
         ZSCORE g Palermo => 3479099956230698
         GEODIST g Palermo Catania => 166274.1516
         GEODIST g Palermo Catania km => 166.2742
         GEODIST g Palermo Palermo => 0.0000
         GEODIST g Palermo Rome => nil",
    );
}

#[test]
fn a_point_off_the_map_refuses_the_whole_command() {
    in_sicily(
        "GEOADD g 12.5 41.9 Rome 0 86 Arctic => ERR invalid longitude,latitude pair 0.000000,86.000000
         GEOADD g XX CH 12.5 41.9 Rome 15 37 Catania => 1
         ZCARD g => 2",
    );
}

#[test]
fn circles_boxes_and_polygons_are_searched() {
    in_sicily(
        "GEORADIUS g 15 37 200 km WITHDIST ASC => [[Catania, 56.4413], [Palermo, 190.4424]]
         GEORADIUS g 15 37 200 km COUNT 1 => [Catania]
         GEORADIUSBYMEMBER g Palermo 100 km WITHHASH => [[Palermo, 3479099956230698]]
         GEOSEARCH g FROMLONLAT 15 37 BYBOX 400 400 km DESC => [Palermo, Catania]
         GEOSEARCH g FROMLONLAT 15 37 BYBOX 400 200 km => [Catania]
         GEOSEARCH g BYPOLYGON 3 12 37 16 37 14 42 WITHDIST ASC => [[Palermo, 83725.4956], [Catania, 161686.4970]]
         GEOSEARCH g BYPOLYGON 3 12 37 15 37 14 42 => [Palermo]
         GEOSEARCH g FROMMEMBER Rome BYRADIUS 1 m => ERR could not decode requested zset member
         GEOSEARCH missing FROMMEMBER Rome BYRADIUS 1 m => []",
    );
}

#[test]
fn a_search_crosses_the_date_line() {
    in_sicily(
        "GEOADD g 179.9 0 west -179.8 0 east => 2
         GEOSEARCH g FROMLONLAT 179.95 0 BYRADIUS 50 km ASC => [west, east]",
    );
}

#[test]
fn results_are_stored_by_position_or_by_distance() {
    in_sicily(
        "GEOSEARCHSTORE near g FROMLONLAT 15 37 BYRADIUS 100 km => 1
         ZRANGE near 0 -1 WITHSCORES => [Catania, 3479447370796909]
         GEORADIUS g 15 37 200 km STOREDIST near => 2
         ZRANGE near 0 -1 WITHSCORES => [Catania, 56.4412578..., Palermo, 190.4424298...]
         GEORADIUS g 0 0 1 km STORE near => 0
         EXISTS near => 0
         GEORADIUS_RO g 0 0 1 km STORE near => ERR syntax error",
    );
}
