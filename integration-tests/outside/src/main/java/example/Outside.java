package example;

import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import java.util.concurrent.CompletableFuture;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.scheduling.annotation.EnableScheduling;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Service;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

/** Uses each kind of advice that needs no further jar. With the JDBC store, not even Reactor is on the class path. */
@SpringBootApplication
@EnableScheduling
@RestController
public class Outside {

    @Service
    static class Orders {

        @Idempotent(from = Idempotent.From.TOKEN)
        @DistributedLock(key = "'stock'")
        public CompletableFuture<String> place() {
            return CompletableFuture.completedFuture("ordered");
        }

        @Scheduled(fixedDelay = 100)
        @Idempotent
        public void report() {
            System.out.println("The job has run");
        }
    }

    private final Orders orders;

    Outside(Orders orders) {
        this.orders = orders;
    }

    public static void main(String[] arguments) {
        SpringApplication.run(Outside.class, arguments);
    }

    @PostMapping("/orders")
    @Idempotent
    String order() {
        return orders.place().join();
    }
}
