package dev.idem.manual.recipes;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.manual.Page;
import dev.idem.manual.Walkthrough;
import dev.idem.servers.Machine;
import java.net.URI;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;

/** Sets an application up as a reader does, with the properties and tables that a recipe's page shows. */
public final class PrintedRecipe {

    /** The reader's application, to which the recipe's classes are added. */
    @EnableAutoConfiguration
    public static class EmptyApplication {}

    private final int port = Machine.freePort();
    private final Path folder = Machine.scratch("recipe");
    private final Page page;

    /** The replacements put the test's own addresses in place of those on the page. */
    public PrintedRecipe(String name, Map<String, String> replacements) {
        Page printed = Page.named("recipes/" + name + ".md");
        String text = printed.text();
        for (Map.Entry<String, String> each : replacements.entrySet()) {
            assertThat(text).contains(each.getKey());
            text = text.replace(each.getKey(), each.getValue());
        }
        page = new Page(printed.file(), text);
    }

    public int port() {
        return port;
    }

    /** Opens a shell in which to run the page's commands. */
    public Walkthrough reader() {
        return new Walkthrough(page, port);
    }

    /** Returns the command-line arguments that add the page's properties and tables to the tutorial's. */
    public List<String> arguments() {
        return List.of(
                "--spring.config.additional-location=" + write("application.properties", "properties"),
                "--spring.sql.init.schema-locations=" + write("schema.sql", "sql"));
    }

    private URI write(String name, String language) {
        String text = Page.named("tutorial.md").code(language) + page.code(language);
        Path file = folder.resolve(name);
        Machine.write(file, text.replace("./data/", folder + "/data/"));
        return file.toUri();
    }

    public ConfigurableApplicationContext start(Class<?>... classes) {
        return start(new SpringApplicationBuilder(classes).sources(EmptyApplication.class));
    }

    public ConfigurableApplicationContext start(SpringApplicationBuilder application) {
        return application.properties("server.port=" + port).run(arguments().toArray(String[]::new));
    }
}
