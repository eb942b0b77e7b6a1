package dev.idem.manual.recipes;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.idem.manual.Page;
import dev.idem.servers.Machine;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;

/** Follows a recipe's page as a reader does: it takes the properties and tables from the page, and runs its commands. */
public final class PrintedRecipe {

    /** The reader's application, to which the recipe's classes are added. */
    @EnableAutoConfiguration
    public static class EmptyApplication {}

    private final int port = Machine.freePort();
    private final Page page;

    /** The replacements put the test's own addresses in place of those on the page. */
    public PrintedRecipe(String name, Map<String, String> replacements) {
        Page printed = Page.named("recipes/" + name + ".md");
        String text = printed.text().replace("localhost:8080", Machine.LOOPBACK + ":" + port);
        for (Map.Entry<String, String> each : replacements.entrySet()) {
            assertThat(text).contains(each.getKey());
            text = text.replace(each.getKey(), each.getValue());
        }
        page = new Page(printed.file(), text);
    }

    public int port() {
        return port;
    }

    /** Returns the command-line arguments that add the page's properties and tables to the tutorial's properties. */
    public List<String> arguments() {
        Path schema = Machine.scratch("recipe").resolve("schema.sql");
        Machine.write(schema, page.code("sql"));
        List<String> arguments = new ArrayList<>();
        arguments.add("--spring.sql.init.schema-locations=" + schema.toUri());
        Stream.concat(propertiesOfTheTutorial(), page.code("properties").lines())
                .filter(line -> !line.startsWith("#"))
                .forEach(line -> arguments.add("--" + line));
        return arguments;
    }

    /** The tutorial's database file is left out, so that each test has a new database in memory. */
    private static Stream<String> propertiesOfTheTutorial() {
        return Page.named("tutorial.md")
                .code("properties")
                .lines()
                .filter(line -> !line.startsWith("spring.datasource.url="));
    }

    public ConfigurableApplicationContext start(Class<?>... classes) {
        return start(new SpringApplicationBuilder(classes));
    }

    public ConfigurableApplicationContext start(SpringApplicationBuilder application) {
        return application
                .sources(EmptyApplication.class)
                .properties("server.port=" + port)
                .run(arguments().toArray(String[]::new));
    }

    /** Runs the first block of commands that contains the text, and expects the output that the page shows after it. */
    public void assertOutputOf(String command) {
        List<Page.Block> blocks = page.blocks();
        int index = IntStream.range(0, blocks.size() - 1)
                .filter(i -> blocks.get(i + 1).language().equals("text"))
                .filter(i -> blocks.get(i).code().contains(command))
                .findFirst()
                .orElseThrow();
        String functions = blocks.stream()
                .filter(block -> block.language().equals("sh") && block.code().matches("(?s)\\w+\\(\\) \\{.*"))
                .map(Page.Block::code)
                .collect(joining());

        assertThat(Machine.run(
                        List.of("bash", "-c", functions + blocks.get(index).code())))
                .isEqualTo(blocks.get(index + 1).code());
    }

    /** Repeats commands that only read, until they give the output that the page shows. */
    public void awaitOutputOf(String command) {
        await().atMost(Duration.ofSeconds(60)).untilAsserted(() -> assertOutputOf(command));
    }
}
