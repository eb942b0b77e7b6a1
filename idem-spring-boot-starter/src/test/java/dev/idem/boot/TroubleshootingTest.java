package dev.idem.boot;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.IdemException;
import dev.idem.LockLostException;
import dev.idem.SetupException;
import dev.idem.spring.Idempotent;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.diagnostics.FailureAnalysis;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;

/** Checks that each error points to an entry of the troubleshooting page, and that the page has no stale entry. */
class TroubleshootingTest {
    private static final String SEE = " See docs/troubleshooting.md#";

    private static final List<IdemException> REJECTIONS = List.of(
            new IdemException.KeyMissing("#orderNo"),
            new IdemException.KeyInvalid("The key is too long"),
            new IdemException.TokenInvalid(),
            new IdemException.CallerUnknown(),
            new IdemException.TenantUnknown("pay"),
            new IdemException.Duplicate("pay"),
            new IdemException.OutcomeUnknown("pay"),
            new IdemException.InProgress("pay"),
            new IdemException.Locked("account"),
            new IdemException.TooLarge("The body is too large"),
            new IdemException.KeyReused("pay"),
            new IdemException.TooManyTokens(Duration.ofSeconds(1)),
            new IdemException.StoreUnavailable("The store is closed", null));

    static class FinalPayments {
        @Idempotent(key = "#orderNo")
        public final void pay(String orderNo) {}
    }

    static class HastyPayments {
        @Idempotent(key = "#orderNo", ttl = "soon")
        public void pay(String orderNo) {}
    }

    @ParameterizedTest
    @ValueSource(strings = {"troubleshooting.md", "zh-CN/troubleshooting.md"})
    void thePageHasExactlyTheEntriesThatErrorsPointTo(String page) throws IOException {
        Stream<RuntimeException> errors = Stream.of(
                        REJECTIONS.stream(),
                        Stream.of(new LockLostException("account")),
                        Stream.of(SetupException.Kind.values())
                                .map(kind -> new SetupException(kind, "Bad.", "Fix it.")))
                .flatMap(group -> group);
        List<String> entries = errors.map(
                        error -> String.valueOf(error.getMessage()).replaceFirst(".*" + SEE, ""))
                .toList();
        String text = Files.readString(Path.of("../docs", page));
        String afterTheSymptoms = text.split("(?m)^## ", 3)[2];

        assertThat(REJECTIONS).hasSameSizeAs(IdemException.class.getPermittedSubclasses());
        assertThat(entries).doesNotHaveDuplicates();
        assertThat(find("(?m)^### (.*)", afterTheSymptoms)).containsExactlyInAnyOrderElementsOf(entries);
    }

    @Test
    void eachWarningThatThePageQuotesIsInTheCode() throws IOException {
        StringBuilder sources = new StringBuilder();
        for (String module : List.of("core", "jdbc", "redis", "spring")) {
            try (Stream<Path> files = Files.walk(Path.of("../idem-" + module, "src/main/java"))) {
                for (Path file : files.filter(Files::isRegularFile).toList()) {
                    sources.append(Files.readString(file));
                }
            }
        }
        String joined = sources.toString().replaceAll("\"\\s+\\+ \"", "");
        String symptoms =
                Files.readString(Path.of("../docs/troubleshooting.md")).split("(?m)^## ", 3)[1];
        List<String> quoted = find("(?m)^\\| (`[^|]+)", symptoms).stream()
                .flatMap(cell -> find("`([^`]+)`", cell).stream())
                .toList();

        assertThat(quoted).isNotEmpty();
        assertThat(quoted.stream().filter(words -> !joined.contains(words))).isEmpty();
    }

    @Test
    void aRejectionPointsToItsCodeInTheLogButNotInTheTextForUsers() {
        assertThat(REJECTIONS).allSatisfy(rejection -> {
            assertThat(rejection).hasMessageEndingWith("." + SEE + rejection.code());
            assertThat(rejection.userMessage(Locale.ENGLISH)).doesNotContain("troubleshooting");
        });
    }

    @Test
    void anErrorThatQuotesItsCauseHasOnlyItsOwnPointer() {
        IdemException cause = new IdemException.StoreUnavailable("The store is closed", null);

        assertThat(new IdemException.InProgress("pay", cause))
                .hasMessageEndingWith("The store is closed." + SEE + "in-progress");
    }

    @Test
    void bootsReportOfAFailedStartEndsWithThePointer() {
        withBean(FinalPayments.class).run(context -> {
            FailureAnalysis report = new SetupFailureAnalyzer().analyze(context.getStartupFailure());

            assertThat(report.getDescription()).contains("it is final").doesNotContain(SEE);
            assertThat(report.getAction()).startsWith("Remove 'final'").endsWith(SEE + "final-method");
            assertThat(report.getCause()).hasMessageEndingWith(SEE + "final-method");
        });
    }

    @Test
    void anErrorInAnAttributeKeepsItsNameWhenTheMethodIsAddedToIt() {
        withBean(HastyPayments.class).run(context -> {
            FailureAnalysis report = new SetupFailureAnalyzer().analyze(context.getStartupFailure());

            assertThat(report.getDescription()).contains("HastyPayments#pay", "'soon'");
            assertThat(report.getAction()).endsWith(SEE + "invalid-setting");
        });
    }

    private static ApplicationContextRunner withBean(Class<?> bean) {
        return new ApplicationContextRunner()
                .withConfiguration(AutoConfigurations.of(IdemAutoConfiguration.class))
                .withPropertyValues("idem.store=memory")
                .withBean(bean);
    }

    private static List<String> find(String pattern, String text) {
        return Pattern.compile(pattern)
                .matcher(text)
                .results()
                .map(match -> match.group(1))
                .toList();
    }
}
