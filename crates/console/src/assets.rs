//! The pages, built into the binary.

use crate::http::Response;

macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../web/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = embed![
    "index.html",
    "icon.svg",
    "style.css",
    "app.js",
    "bytes.js",
    "chart.js",
    "collections.js",
    "connection.js",
    "dialog.js",
    "dom.js",
    "format.js",
    "jobs.js",
    "keys.js",
    "lists.js",
    "namespaces.js",
    "overview.js",
    "pubsub.js",
    "queues.js",
    "resp.js",
    "scan.js",
    "streams.js",
    "terminal.js",
    "value.js",
];

pub(crate) fn find(path: &str) -> Option<Response> {
    let wanted = match path.strip_prefix('/')? {
        "" => "index.html",
        name => name,
    };
    let (name, content) = FILES.iter().find(|(name, _)| *name == wanted)?;
    let content_type = match name.rsplit('.').next()? {
        "html" => "text/html",
        "css" => "text/css",
        "svg" => "image/svg+xml",
        _ => "text/javascript",
    };
    Some(Response::ok(content_type, *content))
}
