package dev.idem;

import static java.util.Map.entry;
import static java.util.Objects.requireNonNull;

import java.util.Locale;
import java.util.Map;

/** What an end user is told of each refusal. The texts are constants, so nothing of a call or its cause can get into one. */
final class UserMessages {

    private record Text(String english, String chinese) {}

    private static final Map<String, Text> BY_CODE = Map.ofEntries(
            entry("key-missing", new Text("The request is incomplete, so nothing was done.", "请求信息不完整，本次未执行。")),
            entry("key-invalid", new Text("The request is not valid, so nothing was done.", "请求格式有误，本次未执行。")),
            entry("token-invalid", new Text("This page has expired. Please reload it.", "页面已失效，请刷新页面。")),
            entry("caller-unknown", new Text("Please sign in and try again.", "请登录后重试。")),
            entry(
                    "tenant-unknown",
                    new Text("The request names no organization, so nothing was done.", "请求未指明所属组织，本次未执行。")),
            entry("duplicate", new Text("This was already submitted.", "请勿重复提交。")),
            entry(
                    "outcome-unknown",
                    new Text(
                            "An earlier attempt may have gone through. Please check before you start over.",
                            "上一次提交可能已生效，请先核实，再重新操作。")),
            entry("in-progress", new Text("This is still being processed. Please wait a moment.", "正在处理中，请稍候。")),
            entry("locked", new Text("Another operation is under way. Please try again shortly.", "其他操作正在进行，请稍后重试。")),
            entry("too-large", new Text("The request is too large.", "请求过大。")),
            entry(
                    "key-reused",
                    new Text(
                            "This was already submitted with other details. The new details were not accepted.",
                            "此前已提交过不同的内容，本次提交未执行。")),
            entry(
                    "too-many-tokens",
                    new Text("There were too many requests. Please try again shortly.", "操作过于频繁，请稍后重试。")),
            entry(
                    "store-unavailable",
                    new Text("The service is unavailable. Please try again shortly.", "服务暂不可用，请稍后重试。")));

    private UserMessages() {}

    static String of(String code, Locale locale) {
        Text text = requireNonNull(BY_CODE.get(code));
        return locale.getLanguage().equals("zh") ? text.chinese() : text.english();
    }
}
