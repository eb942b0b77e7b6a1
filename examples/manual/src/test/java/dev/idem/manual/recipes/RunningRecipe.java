package dev.idem.manual.recipes;

import dev.idem.manual.Page;
import dev.idem.manual.Walkthrough;
import dev.idem.manual.tutorial.ShopApplication;
import dev.idem.servers.Machine;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.ClassPathBeanDefinitionScanner;
import org.springframework.jdbc.core.simple.JdbcClient;

/** The tutorial's application, with the classes, properties and tables that a recipe's page adds to it. */
public final class RunningRecipe implements AutoCloseable {

    public final Walkthrough reader;
    public final ConfigurableApplicationContext context;

    public RunningRecipe(String page, Class<?> inRecipePackage, String... properties) throws IOException {
        reader = new Walkthrough(Page.named(page), Machine.freePort());
        context = new SpringApplicationBuilder(ShopApplication.class)
                .properties(properties)
                .initializers(starting -> new ClassPathBeanDefinitionScanner((BeanDefinitionRegistry) starting)
                        .scan(inRecipePackage.getPackageName()))
                .run(
                        "--spring.config.additional-location=file:"
                                + write("application.properties", page, "properties"),
                        "--spring.sql.init.schema-locations=file:" + write("schema.sql", page, "sql"),
                        "--server.port=" + reader.port);
    }

    private Path write(String file, String page, String language) throws IOException {
        String text =
                Page.named("tutorial.md").code(language) + Page.named(page).code(language);
        return Files.writeString(reader.folder.resolve(file), text.replace("./data/", reader.folder + "/data/"));
    }

    public int count(String tableAndCondition) {
        return jdbc().sql("SELECT COUNT(*) FROM " + tableAndCondition)
                .query(Integer.class)
                .single();
    }

    /** Makes every insert into the table fail while the work runs. */
    public void whileInsertsFail(String table, Runnable work) {
        jdbc().sql("ALTER TABLE " + table + " ADD CONSTRAINT broken CHECK (id < 0) NOCHECK")
                .update();
        try {
            work.run();
        } finally {
            jdbc().sql("ALTER TABLE " + table + " DROP CONSTRAINT broken").update();
        }
    }

    private JdbcClient jdbc() {
        return context.getBean(JdbcClient.class);
    }

    @Override
    public void close() {
        context.close();
        reader.close();
    }
}
