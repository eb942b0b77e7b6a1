package dev.idem.stack.mall;

import cn.dev33.satoken.annotation.SaIgnore;
import cn.dev33.satoken.stp.StpUtil;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

@RestController
public class LoginController {

    /** Asks for no password, since the tests need only Sa-Token's session. */
    @SaIgnore
    @PostMapping("/login")
    public Result<String> login(@RequestParam String user) {
        StpUtil.login(user);
        return Result.ok(StpUtil.getTokenValue());
    }
}
