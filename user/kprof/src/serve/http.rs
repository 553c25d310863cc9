// SPDX-License-Identifier: MIT OR Apache-2.0
//! One request and one response on a connection, each within a limit of size and time.

use crate::util::text::printable;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::fmt::Display;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::{Duration, Instant};

const MAX_REQUEST_BYTES: usize = 8192;
const MAX_HEADERS: usize = 64;
const REQUEST_TIME: Duration = Duration::from_secs(5);
const RESPONSE_TIME: Duration = Duration::from_secs(30);
/// How long to wait for a client to close. Closing on unread bytes would destroy the response.
const PARTING_TIME: Duration = Duration::from_secs(1);

pub(super) struct Request {
    pub method: String,
    pub path: String,
    query: String,
    pub host: Option<String>,
    pub authorization: Option<String>,
}

impl Request {
    /// `None` if the request's head is not complete yet.
    pub fn parse(bytes: &[u8]) -> Result<Option<Self>, httparse::Error> {
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut head = httparse::Request::new(&mut headers);
        if head.parse(bytes)?.is_partial() {
            return Ok(None);
        }
        let header = |name: &str| {
            let found = head
                .headers
                .iter()
                .find(|h| h.name.eq_ignore_ascii_case(name));
            found.map(|header| String::from_utf8_lossy(header.value).into())
        };
        let target = head.path.unwrap_or_default();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        Ok(Some(Self {
            method: head.method.unwrap_or_default().into(),
            path: path.into(),
            query: query.into(),
            host: header("host"),
            authorization: header("authorization"),
        }))
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query
            .split('&')
            .find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }
}

pub(super) struct Response {
    pub status: u16,
    content_type: &'static str,
    body: Vec<u8>,
}

impl Response {
    pub fn new(content_type: &'static str, body: Vec<u8>) -> Self {
        Self {
            status: 200,
            content_type,
            body,
        }
    }

    pub fn refusal(status: u16, why: impl Display) -> Self {
        Self {
            status,
            content_type: "text/plain; charset=utf-8",
            body: format!("{}\n", printable(&why.to_string())).into(),
        }
    }

    fn head(&self) -> String {
        let (reason, extra) = match self.status {
            200 => ("OK", ""),
            400 => ("Bad Request", ""),
            401 => ("Unauthorized", "WWW-Authenticate: Bearer\r\n"),
            403 => ("Forbidden", ""),
            404 => ("Not Found", ""),
            405 => ("Method Not Allowed", "Allow: GET\r\n"),
            408 => ("Request Timeout", ""),
            431 => ("Request Header Fields Too Large", ""),
            503 => ("Service Unavailable", ""),
            _ => ("Internal Server Error", ""),
        };
        // `X-Go-Pprof` makes pprof show a refusal's text.
        format!(
            "HTTP/1.1 {} {reason}\r\nContent-Type: {}\r\nContent-Length: {}\r\n{extra}\
             Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\nX-Go-Pprof: 1\r\n\
             Connection: close\r\n\r\n",
            self.status,
            self.content_type,
            self.body.len()
        )
    }
}

/// A connection with a deadline, which trickling bytes does not extend.
pub(super) struct Client {
    stream: TcpStream,
    deadline: Instant,
}

impl Client {
    pub fn new(stream: TcpStream) -> Self {
        Self {
            stream,
            deadline: Instant::now() + REQUEST_TIME,
        }
    }

    fn time_left(&self) -> io::Result<Option<Duration>> {
        match self.deadline.saturating_duration_since(Instant::now()) {
            Duration::ZERO => Err(ErrorKind::TimedOut.into()),
            left => Ok(Some(left)),
        }
    }

    pub fn request(&mut self) -> Result<Request, Response> {
        let (mut bytes, mut len) = ([0; MAX_REQUEST_BYTES], 0);
        let too_large = || {
            let limit =
                format!("a request may have {MAX_REQUEST_BYTES} bytes in {MAX_HEADERS} headers");
            Response::refusal(431, limit)
        };
        while len < bytes.len() {
            len += match self.read(&mut bytes[len..]) {
                Ok(0) => return Err(Response::refusal(400, "the request is cut short")),
                Ok(read) => read,
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(_) => {
                    let limit = format!("send the request within {REQUEST_TIME:?}");
                    return Err(Response::refusal(408, limit));
                }
            };
            match Request::parse(&bytes[..len]) {
                Ok(Some(request)) => return Ok(request),
                Ok(None) => {}
                Err(httparse::Error::TooManyHeaders) => return Err(too_large()),
                Err(error) => {
                    let why = format!("{error}; use plain HTTP/1.1, without TLS");
                    return Err(Response::refusal(400, why));
                }
            }
        }
        Err(too_large())
    }

    /// Waits for `time`, or until the client has closed its side.
    pub fn leaves_within(&self, time: Duration) -> bool {
        let mut watched = [PollFd::new(&self.stream, PollFlags::RDHUP)];
        let time = Timespec::try_from(time).unwrap_or_default();
        poll(&mut watched, Some(&time)).is_ok_and(|ready| ready > 0)
    }

    /// A client that does not take its response has only itself to tell.
    pub fn respond(mut self, response: &Response) {
        self.deadline = Instant::now() + RESPONSE_TIME;
        let sent = self
            .write_all(response.head().as_bytes())
            .and_then(|()| self.write_all(&response.body))
            .and_then(|()| self.stream.shutdown(Shutdown::Write));
        if sent.is_ok() {
            self.deadline = Instant::now() + PARTING_TIME;
            let _ = io::copy(&mut self, &mut io::sink());
        }
    }

    /// Responds without ever waiting.
    pub fn turn_away(self, response: &Response) {
        let mut stream = self.stream;
        if stream.set_nonblocking(true).is_ok() {
            let _ = stream.read(&mut [0; MAX_REQUEST_BYTES]);
            let _ = stream.write(&[response.head().as_bytes(), &response.body].concat());
        }
    }
}

impl Read for Client {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.stream.set_read_timeout(self.time_left()?)?;
        self.stream.read(bytes)
    }
}

impl Write for Client {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.set_write_timeout(self.time_left()?)?;
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
