package dev.idem.manual.recipes.job;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Caller;
import dev.idem.Idem;
import dev.idem.manual.recipes.PrintedRecipe;
import dev.idem.servers.Daemon;
import dev.idem.servers.Machine;
import java.time.Instant;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.Supplier;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.WebApplicationType;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.dao.DataIntegrityViolationException;
import org.springframework.jdbc.core.JdbcTemplate;

class JobRecipeTest {

    private static final String TICK = "This instance runs the tick";
    private static final String ADDING = "Adding the points for \\S+";

    @Test
    @ExtendWith(OutputCaptureExtension.class)
    void twoInstancesRunEachTickOnceAndAddEachDaysPointsOnce(CapturedOutput log) {
        PrintedRecipe recipe = inMemory();
        try (ConfigurableApplicationContext first = start(recipe, PointsJob.class, DailyPoints.class);
                ConfigurableApplicationContext second = start(recipe, PointsJob.class, DailyPoints.class)) {
            awaitRuns(1, log::getOut);
            long startSecond = Instant.now().getEpochSecond();
            awaitRuns(3, log::getOut);

            // If both instances ran each tick, these three runs would have ended in the next second.
            assertThat(Instant.now().getEpochSecond() - startSecond).isGreaterThanOrEqualTo(2);
            List<String> days = find(ADDING, log.getOut());
            assertThat(days).isNotEmpty().doesNotHaveDuplicates();
            assertThat(List.of(points(first), points(second))).containsOnly(10 * days.size());
        }
    }

    @Test
    void aDayThatFailsIsAddedByTheNextCallAndOnlyOnce() {
        try (ConfigurableApplicationContext club = start(inMemory(), DailyPoints.class)) {
            JdbcTemplate jdbc = club.getBean(JdbcTemplate.class);
            Runnable add = () -> club.getBean(DailyPoints.class).add(LocalDate.of(2027, 1, 1));
            jdbc.execute("ALTER TABLE club_member ADD CONSTRAINT broken CHECK (points = 0)");
            assertThatThrownBy(add::run).isInstanceOf(DataIntegrityViolationException.class);
            jdbc.execute("ALTER TABLE club_member DROP CONSTRAINT broken");

            add.run();
            club.getBean(Idem.class).runAs(Caller.of("administrator"), add);

            assertThat(points(club)).isEqualTo(10);
        }
    }

    @Test
    @Tag("soak")
    void twoProcessesShareThePagesDatabaseFileAndARestartAddsNothing() {
        PrintedRecipe recipe = new PrintedRecipe("job", Map.of());
        try (Daemon first = process(recipe);
                Daemon second = process(recipe)) {
            long startSecond = Instant.now().getEpochSecond();
            awaitRuns(10, () -> first.output() + second.output());
            assertThat(Instant.now().getEpochSecond() - startSecond).isGreaterThanOrEqualTo(8);

            second.terminate();
            first.terminate();
            second.restart();
            awaitRuns(2, second::output);

            assertThat(find(ADDING, first.output() + second.output()))
                    .isNotEmpty()
                    .doesNotHaveDuplicates();
        }
    }

    /** One instance, in a process of its own. */
    public static final class Instance {
        public static void main(String[] args) {
            SpringApplication.run(
                    new Class<?>[] {PrintedRecipe.EmptyApplication.class, PointsJob.class, DailyPoints.class}, args);
        }

        private Instance() {}
    }

    private static Daemon process(PrintedRecipe recipe) {
        int port = Machine.freePort();
        List<String> options = new ArrayList<>(Daemon.SMALL_JVM);
        options.add("-Dh2.bindAddress=127.0.0.1");
        List<String> arguments = new ArrayList<>(recipe.arguments());
        arguments.add("--server.port=" + port);
        return Daemon.java(port, List.of(Daemon.javaProgram()), options, Instance.class.getName(), arguments);
    }

    private static PrintedRecipe inMemory() {
        return new PrintedRecipe("job", Map.of("file:./data/club;AUTO_SERVER=TRUE", "mem:" + UUID.randomUUID()));
    }

    private static ConfigurableApplicationContext start(PrintedRecipe recipe, Class<?>... classes) {
        return recipe.start(new SpringApplicationBuilder(classes)
                .sources(PrintedRecipe.EmptyApplication.class)
                .web(WebApplicationType.NONE));
    }

    private static void awaitRuns(int more, Supplier<String> log) {
        int before = find(TICK, log.get()).size();
        Machine.until(more + " more runs", () -> find(TICK, log.get()).size() >= before + more);
    }

    private static int points(ConfigurableApplicationContext instance) {
        return instance.getBean(JdbcTemplate.class).queryForObject("SELECT points FROM club_member", Integer.class);
    }

    private static List<String> find(String pattern, String log) {
        return Pattern.compile(pattern)
                .matcher(log)
                .results()
                .map(MatchResult::group)
                .toList();
    }
}
