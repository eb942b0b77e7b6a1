package dev.idem.stack.mall;

import cn.dev33.satoken.interceptor.SaInterceptor;
import cn.dev33.satoken.stp.StpUtil;
import dev.idem.Caller;
import dev.idem.spring.CallerResolver;
import java.util.Objects;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.web.servlet.config.annotation.InterceptorRegistry;
import org.springframework.web.servlet.config.annotation.WebMvcConfigurer;

/** A mall with its orders in one database and its accounts in another. No table has a unique index to catch a repeat. */
@SpringBootApplication
public class MallApplication implements WebMvcConfigurer {

    @Override
    public void addInterceptors(InterceptorRegistry registry) {
        registry.addInterceptor(new SaInterceptor(handler -> StpUtil.checkLogin()));
    }

    @Bean
    CallerResolver callers() {
        return request -> Caller.of(Objects.toString(StpUtil.getLoginIdDefaultNull(), null));
    }
}
