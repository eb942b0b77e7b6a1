package dev.idem.it.rig;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;

/**
 * One POST on a socket of its own. Unlike the JDK's client, it can send a part of a body, read an answer that comes before
 * the body's end, and leave a response unread.
 */
public final class Wire implements AutoCloseable {
    private static final int PIECE = 1 << 16;

    private final Socket socket = new Socket();
    private final InputStream in;

    public Wire(int port, String path, String... headers) throws IOException {
        // With a small window, a response that is not read stays in the server.
        socket.setReceiveBufferSize(PIECE);
        socket.setSoTimeout(30_000);
        socket.connect(new InetSocketAddress(InetAddress.getLoopbackAddress(), port));
        in = new BufferedInputStream(socket.getInputStream(), PIECE);
        send("POST " + path + " HTTP/1.1\r\nHost: localhost\r\n" + String.join("\r\n", headers) + "\r\n\r\n");
    }

    public Wire send(String text) throws IOException {
        socket.getOutputStream().write(text.getBytes(ISO_8859_1));
        return this;
    }

    /** Sends the text many times over. It stops early if the server has closed the connection. */
    public Wire repeat(String text, long times) {
        int perPiece = PIECE / text.length();
        byte[] piece = text.repeat(perPiece).getBytes(ISO_8859_1);
        try {
            for (long left = times; left > 0; left -= perPiece) {
                socket.getOutputStream().write(piece, 0, (int) Math.min(left, perPiece) * text.length());
            }
        } catch (IOException refusedEarly) {
            // The answer can still be read.
        }
        return this;
    }

    /** Reads the status line. */
    public int status() throws IOException {
        return Integer.parseInt(line().split(" ", -1)[1]);
    }

    /** Reads what follows the status line, and returns the length of the body. */
    public long bodyLength() throws IOException {
        long declared = declaredLength();
        if (declared >= 0) {
            return skip(declared);
        }
        long total = 0;
        for (long chunk = Long.parseLong(line(), 16); chunk > 0; chunk = Long.parseLong(line(), 16)) {
            total += skip(chunk + 2) - 2;
        }
        return total;
    }

    /** Reads what follows the status line, and returns a body that has a declared length. */
    public String body() throws IOException {
        return new String(in.readNBytes((int) declaredLength()), ISO_8859_1);
    }

    @Override
    public void close() throws IOException {
        socket.close();
    }

    private long declaredLength() throws IOException {
        long declared = -1;
        for (String header = line(); !header.isEmpty(); header = line()) {
            String[] parts = header.split(": ", 2);
            declared = parts[0].equalsIgnoreCase("Content-Length") ? Long.parseLong(parts[1]) : declared;
        }
        return declared;
    }

    private long skip(long bytes) throws IOException {
        in.skipNBytes(bytes);
        return bytes;
    }

    private String line() throws IOException {
        StringBuilder line = new StringBuilder();
        for (int next = in.read(); next != '\n'; next = in.read()) {
            if (next < 0) {
                throw new IOException("The server closed the connection");
            }
            line.append((char) next);
        }
        return line.toString().strip();
    }
}
