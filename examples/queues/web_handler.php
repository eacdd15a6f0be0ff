<?php
// Queues a mail and answers at once; cron_worker.php sends it later. Needs phpredis.
// Serve it with `php -S 127.0.0.1:8000 examples/queues/web_handler.php` and open /?to=ada.

declare(strict_types=1);

$redis = new Redis();
$redis->pconnect('127.0.0.1', (int) (getenv('REDIS_PORT') ?: 6379));

$mail = ['to' => $_GET['to'] ?? 'nobody'];
$waiting = $redis->rPush('mail:outbox', json_encode($mail, JSON_THROW_ON_ERROR));
echo "queued, $waiting waiting\n";
