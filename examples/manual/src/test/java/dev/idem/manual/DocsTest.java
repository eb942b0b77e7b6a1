package dev.idem.manual;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.spring.Idempotent;
import java.io.IOException;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.core.io.Resource;
import org.springframework.core.io.support.PathMatchingResourcePatternResolver;

/** Keeps the manual true: its code is compiled and tested, its links lead somewhere, and it lists every setting. */
class DocsTest {

    private static final Set<String> LANGUAGES = Set.of("java", "kotlin", "html", "js", "graphql");

    private static String sources;

    @BeforeAll
    static void readTheExamples() throws IOException {
        StringBuilder all = new StringBuilder();
        try (Stream<Path> files = Files.walk(Page.ROOT.resolve("examples"))) {
            for (Path file : files.filter(DocsTest::isSource).toList()) {
                all.append(Files.readString(file));
            }
        }
        sources = withoutSpace(all.toString());
    }

    private static boolean isSource(Path file) {
        return Page.ROOT.relativize(file).toString().matches(".*/src/.*\\.(java|kt|html|js|graphqls)");
    }

    @ParameterizedTest
    @MethodSource("dev.idem.manual.Page#all")
    void eachBlockOfCodeIsAWholePieceOfAnExample(Page page) {
        List<String> blocks = page.blocks().stream()
                .filter(block -> LANGUAGES.contains(block.language()))
                .map(Page.Block::code)
                .toList();

        assertThat(blocks.stream().filter(code -> !sources.contains(withoutSpace(code))))
                .as("Code in %s that no example has", page)
                .isEmpty();
        assertThat(blocks.stream().filter(code -> count(code, '{') != count(code, '}')))
                .as("Code in %s that stops at an open brace", page)
                .isEmpty();
    }

    @ParameterizedTest
    @MethodSource("dev.idem.manual.Page#all")
    void eachLinkLeadsToAFileAndAHeading(Page page) {
        assertThat(page.find("]\\((?!https?:)([^)]+)\\)").stream().filter(link -> !leadsSomewhere(page, link)))
                .as("Broken links in %s", page)
                .isEmpty();
    }

    private static boolean leadsSomewhere(Page from, String link) {
        String[] parts = link.split("#", 2);
        Path file = parts[0].isEmpty() ? from.file() : from.file().resolveSibling(parts[0]);
        return Files.exists(file)
                && (parts.length == 1 || Page.at(file).anchors().contains(parts[1]));
    }

    @Test
    void theAnnotationPageListsEachAttribute() {
        assertThat(Page.named("annotation.md").find("`(\\w+)`"))
                .containsAll(Stream.of(Idempotent.class.getDeclaredMethods())
                        .map(Method::getName)
                        .toList());
    }

    @Test
    void theConfigurationPageListsThePropertiesThatIdesAreToldOf() throws IOException {
        String metadata = "";
        for (Resource each : new PathMatchingResourcePatternResolver()
                .getResources("classpath*:META-INF/spring-configuration-metadata.json")) {
            String text = each.getContentAsString(UTF_8);
            metadata = text.contains("dev.idem.boot") ? text.substring(text.indexOf("\"properties\"")) : metadata;
        }
        Stream<String> properties = Pattern.compile("\"name\": \"(idem\\.[^\"]+)\",[^}]*\"description\"")
                .matcher(metadata)
                .results()
                .map(match -> match.group(1));

        assertThat(properties)
                .contains("idem.store")
                .containsExactlyInAnyOrderElementsOf(
                        Page.named("configuration.md").find("(?m)^\\| `(idem\\.[^`]+)`"));
    }

    private static long count(String code, char wanted) {
        return code.chars().filter(each -> each == wanted).count();
    }

    private static String withoutSpace(String code) {
        return code.replaceAll("\\s+", "");
    }
}
