package dev.idem.manual.tutorial;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.context.ApplicationPidFileWriter;

@SpringBootApplication
public class ShopApplication {

    public static void main(String[] args) {
        SpringApplication application = new SpringApplication(ShopApplication.class);
        // This writes the process id to application.pid, so that you can kill the process later.
        application.addListeners(new ApplicationPidFileWriter());
        application.run(args);
    }
}
