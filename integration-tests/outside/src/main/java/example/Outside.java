package example;

import dev.idem.spring.Idempotent;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

@SpringBootApplication
@RestController
public class Outside {

    public static void main(String[] arguments) {
        SpringApplication.run(Outside.class, arguments);
    }

    @PostMapping("/orders")
    @Idempotent
    String order() {
        return "ordered";
    }
}
