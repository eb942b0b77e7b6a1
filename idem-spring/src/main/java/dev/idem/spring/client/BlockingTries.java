package dev.idem.spring.client;

import dev.idem.spi.DownstreamKeys;
import java.io.ByteArrayInputStream;
import java.io.FilterInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.io.SequenceInputStream;
import java.time.Duration;
import org.springframework.core.io.InputStreamSource;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatusCode;
import org.springframework.http.client.ClientHttpResponse;

/** Sends a request of a blocking HTTP client as often as its {@link RetryState} says, and sleeps between the tries. */
final class BlockingTries {

    /** Sends the request once. */
    interface Sender {
        ClientHttpResponse send() throws IOException;
    }

    private BlockingTries() {}

    /** Returns the last response, which is wrapped if its body has been looked at or must be watched. */
    static ClientHttpResponse send(RetryState retries, Sender sender) throws IOException {
        DownstreamKeys.Request derived = retries.derived();
        try {
            while (true) {
                Duration pause;
                ClientHttpResponse response = null;
                try {
                    response = sender.send();
                    int status = response.getStatusCode().value();
                    byte[] head = status == 409 ? response.getBody().readNBytes(RetryState.PEEK) : new byte[0];
                    pause = retries.afterResponse(status, response.getHeaders(), head);
                    if (pause == null) {
                        return derived != null && retries.succeeded()
                                ? reopeningOnFailure(response, derived)
                                : withHeadPutBack(response, head);
                    }
                    response.close();
                } catch (IOException e) {
                    if (response != null) {
                        response.close();
                    }
                    pause = retries.afterFailure();
                    if (pause == null || Thread.currentThread().isInterrupted()) {
                        throw e;
                    }
                }
                Thread.sleep(pause.toMillis());
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("Interrupted between two tries of a request");
        }
    }

    private static ClientHttpResponse withHeadPutBack(ClientHttpResponse response, byte[] head) throws IOException {
        if (head.length == 0) {
            return response;
        }
        InputStream first = new ByteArrayInputStream(head);
        InputStream body = head.length < RetryState.PEEK ? first : new SequenceInputStream(first, response.getBody());
        return new WithBody(response, () -> body);
    }

    /** A success whose body breaks off is no answer, so the application may send its request again. */
    private static ClientHttpResponse reopeningOnFailure(ClientHttpResponse response, DownstreamKeys.Request request) {
        return new WithBody(response, () -> new FilterInputStream(response.getBody()) {
            @Override
            public int read() throws IOException {
                byte[] one = new byte[1];
                return readNBytes(one, 0, 1) == 0 ? -1 : Byte.toUnsignedInt(one[0]);
            }

            @Override
            public int read(byte[] into, int offset, int length) throws IOException {
                try {
                    return in.read(into, offset, length);
                } catch (IOException | RuntimeException e) {
                    request.leaveOpen();
                    throw e;
                }
            }
        });
    }

    private record WithBody(ClientHttpResponse response, InputStreamSource body) implements ClientHttpResponse {
        @Override
        public HttpStatusCode getStatusCode() throws IOException {
            return response.getStatusCode();
        }

        @Override
        public String getStatusText() throws IOException {
            return response.getStatusText();
        }

        @Override
        public HttpHeaders getHeaders() {
            return response.getHeaders();
        }

        @Override
        public InputStream getBody() throws IOException {
            return body.getInputStream();
        }

        @Override
        public void close() {
            response.close();
        }
    }
}
