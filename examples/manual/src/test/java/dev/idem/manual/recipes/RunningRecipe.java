package dev.idem.manual.recipes;

import dev.idem.manual.Walkthrough;
import dev.idem.manual.tutorial.ShopApplication;
import java.util.Map;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.ClassPathBeanDefinitionScanner;
import org.springframework.jdbc.core.simple.JdbcClient;

/** The tutorial's application, with the classes, properties and tables that a recipe's page adds to it. */
public final class RunningRecipe implements AutoCloseable {

    public final Walkthrough reader;
    public final ConfigurableApplicationContext context;

    public RunningRecipe(String name, Class<?> inRecipePackage, String... properties) {
        PrintedRecipe recipe = new PrintedRecipe(name, Map.of());
        reader = recipe.reader();
        context = recipe.start(new SpringApplicationBuilder(ShopApplication.class)
                .properties(properties)
                .initializers(starting -> new ClassPathBeanDefinitionScanner((BeanDefinitionRegistry) starting)
                        .scan(inRecipePackage.getPackageName())));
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
