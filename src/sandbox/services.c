#include "sandbox/services.h"

#include "base/scope.h"
#include "base/text.h"
#include "sandbox/core/release.h"
#include "sandbox/handshake.h"
#include "sandbox/job/job_end.h"

struct service {
    struct service *next;
    const char *name;
    struct keeper keeper;
    struct keeper_listener listener;
    cordon_error failure; /* if it could not be entered */
};

static int enter(struct keeper *first, struct service *service)
{
    struct keeper *keeper = &service->keeper;
    *keeper =
        (struct keeper){ .loop = first->loop, .plan = first->plan, .provider = first->provider, .stage = first->stage };
    keeper->instance = (struct instance){
        .plan = first->plan, .notices = &first->plan->notices, .offer = first->instance.offer, .guest.channel = -1
    };
    int status =
        first->provider->services->start(&first->instance, service->name, &keeper->instance, &service->failure);
    if (status < 0 || (status = handshake_begin(keeper, &service->failure)) < 0 ||
        (status = handshake_finish(keeper, &service->failure)) < 0)
        return status;
    keeper->audit = first->audit;
    keeper->first_service = first;
    keeper->next_service = first->next_service;
    first->next_service = keeper;
    keeper->capabilities = first->capabilities & keeper->instance.offer.capabilities;
    return 0;
}

int services_open(struct keeper *keeper, cordon_error *error)
{
    struct service **end = &keeper->services;
    const char *name;
    if (keeper->plan->one_shot || !keeper->provider->services)
        return 0;
    for (size_t i = 0; (name = keeper->provider->services->name(&keeper->instance, i)); i++) {
        struct service *service = *end = calloc(1, sizeof(*service));
        if (!service)
            return fail_memory(error);
        end = &service->next;
        service->name = name;
        if (enter(keeper, service) == 0)
            continue;
        release_resources(&service->keeper);
        service->keeper.provider = NULL;
    }
    return keeper->lost ? fail(error, CORDON_ERROR_SYSTEM, "the service '%s' has ended", keeper->instance.guest.service)
                        : 0;
}

static int fail_unknown_service(const struct keeper *keeper, const char *name, cordon_error *error)
{
    AUTO(buffer_free) struct buffer names = { 0 };
    if (!keeper->instance.guest.service)
        return fail(error, CORDON_ERROR_INVALID, "this sandbox is not a Compose stack, so it has no service '%.64s'",
                    name);
    buffer_add_text(&names, keeper->instance.guest.service);
    for (const struct service *service = keeper->services; service; service = service->next)
        buffer_add_format(&names, ", %s", service->name);
    return fail(error, CORDON_ERROR_INVALID, "the stack has no service '%.64s', only %s", name,
                names.failed ? "others" : names.data);
}

struct keeper *services_route(struct keeper *keeper, const char *name, cordon_error *error)
{
    struct service *service = keeper->services;
    if (!name || text_equal(name, keeper->instance.guest.service))
        return keeper;
    while (service && !text_equal(service->name, name))
        service = service->next;
    if (!service) {
        fail_unknown_service(keeper, name, error);
        return NULL;
    }
    if (!service->keeper.provider || service->keeper.lost) {
        error_set(error, CORDON_ERROR_UNAVAILABLE, "the service '%s' takes no commands: %s", name,
                  service->keeper.provider ? "it has ended, or Cordon inside it has" : service->failure.message);
        return NULL;
    }
    service->listener = keeper->listener ? *keeper->listener : (struct keeper_listener){ 0 };
    service->listener.lost = NULL;
    service->keeper.listener = &service->listener;
    service->keeper.owner = keeper->owner;
    return &service->keeper;
}

void services_close(struct keeper *keeper)
{
    keeper->next_service = NULL;
    while (keeper->services) {
        AUTO_FREE struct service *service = keeper->services;
        keeper->services = service->next;
        job_end_all_now(&service->keeper);
        release_resources(&service->keeper);
    }
}
