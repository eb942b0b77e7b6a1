package dev.idem.manual;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Keeps the Chinese pages in step with the English ones. */
class TranslationTest {

    static Stream<Page> translations() throws IOException {
        return Page.all().stream().filter(Page::isChinese);
    }

    @Test
    void thePagesThatANewUserNeedsAreInChinese() throws IOException {
        Stream<Page> needed = Page.all().stream()
                .filter(page -> page.toString()
                        .matches("README.md|docs/(tutorial|troubleshooting|annotation|configuration|recipes/.*).md"));

        assertThat(translations().map(Page::english).map(Page::file))
                .containsAll(needed.map(Page::file).toList());
    }

    @ParameterizedTest
    @MethodSource("translations")
    void aTranslationHasTheSameBlocksOfCode(Page page) {
        assertThat(codeOf(page)).isEqualTo(codeOf(page.english()));
    }

    /** Comments in shell commands and properties are translated, so they are left out. */
    private static List<String> codeOf(Page page) {
        return page.blocks().stream()
                .map(block -> block.code().replaceAll("(?m)(^| +)# .*", ""))
                .toList();
    }

    @ParameterizedTest
    @MethodSource("translations")
    void aTranslationNamesTheSameAttributesPropertiesAndValues(Page page) {
        assertThat(namesIn(page)).containsExactlyInAnyOrderElementsOf(namesIn(page.english()));
    }

    private static Set<String> namesIn(Page page) {
        return Set.copyOf(page.find("`([^`]+)`"));
    }

    @ParameterizedTest
    @MethodSource("translations")
    void aTranslationHasTheSameSectionsAndTableRows(Page page) {
        String outline = "(?m)^(#+ |\\|)";

        assertThat(page.find(outline)).isEqualTo(page.english().find(outline));
    }
}
