//! As much of a WebSocket client (RFC 6455) as one request and its reply need.

use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::channel::closed;
use crate::master::over_limit;

const FINAL: u8 = 0x80;
const MASKED: u8 = 0x80;
const BINARY: u8 = 0x2;
const CLOSE: u8 = 0x8;
const LONGEST_HANDSHAKE: u64 = 16 << 10;

pub struct WebSocket(BufReader<TcpStream>);

impl WebSocket {
    pub async fn open(mut stream: TcpStream, host: &str) -> io::Result<Self> {
        let key = BASE64_STANDARD.encode(fastrand::u128(..).to_be_bytes());
        let request = format!(
            "GET /ws HTTP/1.1\r\nHost: {host}\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
             Sec-WebSocket-Key: {key}\r\nSec-WebSocket-Version: 13\r\n\r\n"
        );
        stream.write_all(request.as_bytes()).await?;
        let mut stream = BufReader::new(stream);
        let (mut limited, mut answer) = ((&mut stream).take(LONGEST_HANDSHAKE), Vec::new());
        while !answer.ends_with(b"\r\n\r\n") && limited.read_until(b'\n', &mut answer).await? > 0 {}
        if answer.starts_with(b"HTTP/1.1 101") { Ok(Self(stream)) } else { Err(io::Error::other("it is no WebSocket")) }
    }

    pub async fn send(&mut self, message: &[u8]) -> io::Result<()> {
        let mut frame = vec![FINAL | BINARY];
        match u16::try_from(message.len()) {
            Ok(short @ ..126) => frame.push(MASKED | short as u8),
            Ok(medium) => frame.extend([MASKED | 126].into_iter().chain(medium.to_be_bytes())),
            Err(_) => frame.extend([MASKED | 127].into_iter().chain((message.len() as u64).to_be_bytes())),
        }
        let mask = fastrand::u32(..).to_be_bytes();
        frame.extend(mask);
        frame.extend(message.iter().zip(mask.iter().cycle()).map(|(byte, mask)| byte ^ mask));
        self.0.write_all(&frame).await
    }

    pub async fn receive(&mut self, most: usize) -> io::Result<Vec<u8>> {
        let mut message = Vec::new();
        loop {
            let [first, second] = self.0.read_u16().await?.to_be_bytes();
            let size = match second & !MASKED {
                126 => self.0.read_u16().await?.into(),
                127 => self.0.read_u64().await?,
                short => short.into(),
            };
            if size > (most - message.len()) as u64 {
                return Err(io::Error::other(over_limit(most)));
            }
            let before = message.len();
            let read = (&mut self.0).take(size).read_to_end(&mut message).await?;
            match first & 0x0f {
                opcode if opcode == CLOSE || (read as u64) < size => return Err(closed()),
                // A ping or a pong.
                opcode if opcode > CLOSE => message.truncate(before),
                _ if first & FINAL != 0 => return Ok(message),
                _ => {}
            }
        }
    }
}
