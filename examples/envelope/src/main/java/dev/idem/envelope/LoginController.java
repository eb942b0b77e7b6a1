package dev.idem.envelope;

import cn.dev33.satoken.annotation.SaIgnore;
import cn.dev33.satoken.stp.StpUtil;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

@RestController
public class LoginController {

    @SaIgnore
    @PostMapping("/login")
    public Result<String> login(@RequestParam String user) {
        StpUtil.login(user);
        return Result.ok(StpUtil.getTokenValue());
    }
}
