package dev.idem.it.docs;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.springframework.core.io.Resource;
import org.springframework.core.io.support.PathMatchingResourcePatternResolver;

/** Keeps the manual true: its Java is taken from code that is compiled and tested, and it lists every property. */
@Tag("once")
class DocsTest {

    private static final Path ROOT = Path.of("../..");

    @Test
    void everyJavaBlockStandsInTheShopOrInATest() throws IOException {
        String sources = squeezed(read(
                        ".java",
                        "examples/shop/src",
                        "integration-tests/suite/src",
                        "integration-tests/cloud/src",
                        "integration-tests/rpc/src",
                        "integration-tests/outside",
                        "idem-core/src/test")
                + read(".kt", "integration-tests/kotlin/src")
                + read(".html", "integration-tests/suite/src"));
        List<String> blocks = Pattern.compile("```(?:java|kotlin|html)\n(.*?)```", Pattern.DOTALL)
                .matcher(read(".md", "README.md", "README.zh-CN.md", "docs"))
                .results()
                .map(block -> block.group(1))
                .toList();

        assertThat(blocks).isNotEmpty();
        assertThat(blocks.stream().filter(block -> !sources.contains(squeezed(block))))
                .isEmpty();
    }

    @Test
    void theConfigurationPageListsThePropertiesThatIdesAreToldOf() throws IOException {
        String metadata = "";
        for (Resource each : new PathMatchingResourcePatternResolver()
                .getResources("classpath*:META-INF/spring-configuration-metadata.json")) {
            String text = each.getContentAsString(UTF_8);
            metadata = text.contains("dev.idem.boot") ? text.substring(text.indexOf("\"properties\"")) : metadata;
        }

        assertThat(found("\"name\": \"(idem\\.[^\"]+)\",[^}]*\"description\"", metadata))
                .contains("idem.store")
                .containsExactlyInAnyOrderElementsOf(
                        found("(?m)^\\| `(idem\\.[^`]+)`", read(".md", "docs/configuration.md")));
    }

    private static List<String> found(String pattern, String text) {
        return Pattern.compile(pattern)
                .matcher(text)
                .results()
                .map(match -> match.group(1))
                .toList();
    }

    private static String squeezed(String code) {
        return code.replaceAll("\\s+", "");
    }

    private static String read(String suffix, String... places) throws IOException {
        StringBuilder all = new StringBuilder();
        for (String place : places) {
            try (Stream<Path> files = Files.walk(ROOT.resolve(place))) {
                for (Path file :
                        files.filter(each -> each.toString().endsWith(suffix)).toList()) {
                    all.append(Files.readString(file));
                }
            }
        }
        return all.toString();
    }
}
