package dev.idem.stack.mall;

import static java.nio.charset.StandardCharsets.UTF_8;

import cn.dev33.satoken.annotation.SaIgnore;
import cn.dev33.satoken.stp.StpUtil;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.util.DigestUtils;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

@RestController
public class PayController {

    public record TransferForm(String requestNo, String to, long amount) {}

    public record Notice(String tradeNo, String userId, long amount, String nonce, String sign) {}

    private final AccountService accounts;
    private final String secret;

    public PayController(AccountService accounts, @Value("${mall.notify-secret}") String secret) {
        this.accounts = accounts;
        this.secret = secret;
    }

    @PostMapping("/transfers")
    public Result<Account> transfer(@RequestBody TransferForm form) {
        String from = StpUtil.getLoginIdAsString();
        if (form.amount() <= 0 || from.equals(form.to())) {
            throw new BizException("invalid transfer");
        }
        return Result.ok(accounts.transfer(form.requestNo(), from, form.to(), form.amount()));
    }

    /** The payment gateway posts this form, signed anew each time, until it reads "success". */
    @SaIgnore
    @PostMapping("/pay/notify")
    public String paid(Notice notice) {
        String signed =
                String.join("&", notice.tradeNo(), notice.userId(), "" + notice.amount(), notice.nonce(), secret);
        if (!DigestUtils.md5DigestAsHex(signed.getBytes(UTF_8)).equals(notice.sign())) {
            return "fail";
        }
        accounts.topUp(notice.tradeNo(), notice.userId(), notice.amount());
        return "success";
    }
}
