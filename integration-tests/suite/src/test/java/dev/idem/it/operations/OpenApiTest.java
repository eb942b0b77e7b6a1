package dev.idem.it.operations;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Handlers;
import dev.idem.it.rig.Web;
import dev.idem.servers.Http;
import java.io.IOException;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class OpenApiTest {

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "NETTY"})
    void guardedOperationsGainTheirHeadersAndProblemsAndOthersNothing(Web server) throws IOException {
        try (App app = Backend.H2
                .setup(Handlers.class)
                .with("springdoc")
                .set("idem.key-header", "Request-Id")
                .on(server)
                .start()) {
            JsonNode paths = new ObjectMapper()
                    .readTree(Http.get(app.port(), "/v3/api-docs").send().body())
                    .get("paths");
            JsonNode guarded = paths.at("/~1no-transaction/post");

            assertThat(guarded.get("parameters").findValuesAsText("name"))
                    .containsExactly("Request-Id", "X-Idempotent-Token");
            assertThat(guarded.get("responses").fieldNames())
                    .toIterable()
                    .containsExactly("201", "400", "401", "409", "413", "422", "503");
            assertThat(guarded.at("/responses/201/headers").has("Idempotent-Replayed"))
                    .isTrue();
            assertThat(guarded.at("/responses/409/content/application~1problem+json/schema/properties/code/enum")
                            .toString())
                    .isEqualTo("[\"duplicate\",\"in-progress\",\"outcome-unknown\"]");
            assertThat(paths.at("/~1business-key/post").has("parameters")).isFalse();
            assertThat(paths.at("/~1unguarded/post/responses").fieldNames())
                    .toIterable()
                    .containsExactly("200");
            assertThat(paths.at("/~1idempotent-token/get").toString()).contains("expiresAt");
        }
    }
}
