package dev.idem.envelope;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;

@SpringBootApplication
public class GiftShopApplication {

    public static void main(String[] args) {
        SpringApplication.run(GiftShopApplication.class, args);
    }
}
