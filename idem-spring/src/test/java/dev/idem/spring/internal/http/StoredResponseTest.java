package dev.idem.spring.internal.http;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.IdemException;
import dev.idem.spring.internal.http.StoredResponse.Header;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.constraints.Size;
import org.junit.jupiter.api.Test;

class StoredResponseTest {

    @Property(seed = "3", tries = 100)
    void aResponseSurvivesStorage(
            @ForAll @IntRange(min = 100, max = 599) int status,
            @ForAll @Size(max = 5) List<String> values,
            @ForAll byte[] body,
            @ForAll boolean replaces,
            @ForAll boolean sentAsError) {
        List<Header> headers = values.stream()
                .map(value -> new Header("Name", value, replaces))
                .toList();

        StoredResponse read =
                StoredResponse.decode(new StoredResponse(status, headers, body, sentAsError).encode(), "op");

        assertThat(read.status()).isEqualTo(status);
        assertThat(read.headers()).isEqualTo(headers);
        assertThat(read.body()).isEqualTo(body);
        assertThat(read.sentAsError()).isEqualTo(sentAsError);
    }

    @Test
    void bytesThatAreCutShortOrOfAnotherKindAreRefusedAsADuplicate() {
        byte[] stored = withLocation("/orders/1").encode();
        for (int length = 0; length < stored.length; length++) {
            byte[] cut = Arrays.copyOf(stored, length);
            assertThatThrownBy(() -> StoredResponse.decode(cut, "op")).isInstanceOf(IdemException.Duplicate.class);
        }

        stored[0] = '{';
        assertThatThrownBy(() -> StoredResponse.decode(stored, "op")).isInstanceOf(IdemException.Duplicate.class);
    }

    @Test
    void aResponseWithAHeaderTooLongForTheFormatIsNotStored() {
        assertThat(withLocation("x".repeat(65_535)).encode()).isNotNull();
        assertThat(withLocation("x".repeat(65_536)).encode()).isNull();
    }

    @Test
    void onlyWhatTheHandlerAddedOrReplacedIsKept() {
        var before = Map.of("Trace", List.of("1"), "Vary", List.of("Origin"), "Cache-Control", List.of("no-store"));
        var after = Map.of(
                "Trace", List.of("1"),
                "Vary", List.of("Origin", "Accept"),
                "Cache-Control", List.of("private"),
                "Link", List.of("first", "next"));

        assertThat(StoredResponse.changes(before, after))
                .containsExactlyInAnyOrder(
                        new Header("Vary", "Accept", false),
                        new Header("Cache-Control", "private", true),
                        new Header("Link", "first", true),
                        new Header("Link", "next", false));
    }

    @Test
    void cookiesAndHeadersThatBelongToOneConnectionOrOriginAreNeverKept() {
        var after = Map.of(
                "SET-COOKIE", List.of("session=1"),
                "Connection", List.of("close, X-Hop"),
                "x-hop", List.of("1"),
                "Access-Control-Allow-Origin", List.of("*"),
                "Location", List.of("/orders/1"));

        assertThat(StoredResponse.changes(Map.of(), after))
                .extracting(Header::name)
                .containsExactly("Location");
    }

    private static StoredResponse withLocation(String location) {
        return new StoredResponse(201, List.of(new Header("Location", location, true)), new byte[0], false);
    }
}
