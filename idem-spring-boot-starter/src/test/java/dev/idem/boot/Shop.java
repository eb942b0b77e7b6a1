package dev.idem.boot;

import dev.idem.spi.Observer;
import dev.idem.spring.Idempotent;
import java.net.URI;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CopyOnWriteArrayList;
import javax.sql.DataSource;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.http.ResponseEntity;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jdbc.datasource.embedded.EmbeddedDatabase;
import org.springframework.jdbc.datasource.embedded.EmbeddedDatabaseBuilder;
import org.springframework.jdbc.datasource.embedded.EmbeddedDatabaseType;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.annotation.EnableTransactionManagement;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.servlet.config.annotation.EnableWebMvc;

/**
 * A small MVC application on an embedded H2 database. A context is slow to start, so all test classes with {@code
 * SpringJUnitWebConfig(Shop.class)} share one. Each test must therefore use keys and items of its own.
 */
@Configuration(proxyBeanMethods = false)
@EnableWebMvc
@EnableTransactionManagement
@ImportAutoConfiguration(IdemAutoConfiguration.class)
@Import({Shop.Orders.class, Shop.OrderController.class, Shop.Outcomes.class})
class Shop {

    @Bean
    EmbeddedDatabase dataSource() {
        return newDatabase();
    }

    @Bean
    PlatformTransactionManager transactionManager(DataSource dataSource) {
        return new DataSourceTransactionManager(dataSource);
    }

    static EmbeddedDatabase newDatabase() {
        return new EmbeddedDatabaseBuilder()
                .setType(EmbeddedDatabaseType.H2)
                .generateUniqueName(true)
                .build();
    }

    /** Each method that places an order returns a text that no other run returns, so an equal text proves a replay. */
    static class Orders {
        private final JdbcTemplate jdbc;

        Orders(DataSource dataSource) {
            jdbc = new JdbcTemplate(dataSource);
            jdbc.execute("CREATE TABLE orders (item VARCHAR(100))");
        }

        @Idempotent(key = "#item", ignore = "afterInsert")
        @Transactional
        public String placeInOwnTransaction(String item, Runnable afterInsert) {
            String receipt = insert(item);
            afterInsert.run();
            return receipt;
        }

        @Idempotent(key = "#item")
        public String place(String item) {
            return insert(item);
        }

        public String insert(String item) {
            jdbc.update("INSERT INTO orders VALUES (?)", item);
            return UUID.randomUUID().toString();
        }

        public int count(String item) {
            return jdbc.queryForObject("SELECT COUNT(*) FROM orders WHERE item = ?", Integer.class, item);
        }
    }

    @RestController
    static class OrderController {
        private final Orders orders;

        OrderController(Orders orders) {
            this.orders = orders;
        }

        @Idempotent
        @PostMapping("/orders")
        public ResponseEntity<String> place(@RequestBody String item) {
            String receipt = orders.insert(item);
            return ResponseEntity.created(URI.create("/orders/" + receipt)).body(receipt);
        }
    }

    static class Outcomes implements Observer {
        final List<String> seen = new CopyOnWriteArrayList<>();

        @Override
        public void outcome(String operation, String outcome) {
            seen.add(operation + " " + outcome);
        }
    }
}
