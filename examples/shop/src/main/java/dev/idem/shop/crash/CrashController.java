package dev.idem.shop.crash;

import org.springframework.http.HttpStatus;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;

@RestController
class CrashController {
    private final CrashScene scene;

    CrashController(CrashScene scene) {
        this.scene = scene;
    }

    @PostMapping("/crash")
    @ResponseStatus(HttpStatus.ACCEPTED)
    CrashScene.Timeline start() {
        return scene.start();
    }

    @GetMapping("/crash")
    CrashScene.Timeline timeline() {
        return scene.timeline();
    }
}
