package dev.idem.shop;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;

@SpringBootApplication
public class Shop {

    public static final String USER = "User-Id";

    public static void main(String[] arguments) {
        SpringApplication.run(Shop.class, arguments);
    }
}
